import { TEXT } from '../../buffer/types.ts';
import { type Binding, bareText, interleave } from '../binding.ts';
import { typeSql } from './types.ts';

export const binding: Binding = {
  text: bareText,
  value(marker, type) {
    if (type.kind === 'bytes') return `CONVERT(varbinary(max), ${marker}, 2)`;
    return typeSql(type) === typeSql(TEXT) ? marker : `CAST(${marker} AS ${typeSql(type)})`;
  },
  // EXEC takes variables, and no expressions.
  statement(pieces, parameters) {
    let declarations = '';
    const values = parameters.map(({ marker, type }, index) => {
      const isNull = marker === 'NULL';
      const [variable, value] = [`@millrace${index}`, isNull ? marker : binding.value(marker, type)];
      if (value === marker && !isNull) return marker;
      declarations += `DECLARE ${variable} ${typeSql(type)} = ${value}; `;
      // Babelfish ignores the style of a CONVERT, and would store the hex digits themselves.
      if (type.kind === 'bytes' && !isNull)
        declarations += `IF DATALENGTH(${variable}) * 2 <> LEN(${marker}) THROW 50000, 'this server cannot take bytes from a SQL command', 1; `;
      return variable;
    });
    return declarations + interleave(pieces, values);
  },
};
