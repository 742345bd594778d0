import { type Binding, bareText } from '../binding.ts';
import { typeSql } from './types.ts';

/** Each value is cast to its own type. Left as text, 1.5 would be rounded to meet an integer. */
export const binding: Binding = {
  text: bareText,
  value(marker, type) {
    if (type.kind === 'text') return marker;
    if (type.kind === 'bytes') return `unhex(CAST(${marker} AS VARCHAR))`;
    return `CAST(CAST(${marker} AS VARCHAR) AS ${typeSql(type)})`;
  },
};
