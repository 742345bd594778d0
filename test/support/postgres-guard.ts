// Destroys a cluster when standard input closes, which it does however the process that started this one ends.
import { text } from 'node:stream/consumers';
import { destroy } from './postgres-cluster.ts';

await text(process.stdin);
await destroy(JSON.parse(process.argv[2]));
