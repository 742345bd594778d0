// Preloaded with --require. It strikes in place of each rename or link to a path that matches STRIKE_PATH: with SIGKILL
// if STRIKE_WITH is `kill`, and otherwise with the error of a full disk.
const fs = require('node:fs');

const { STRIKE_PATH, STRIKE_WITH } = process.env;

function strike(to) {
  if (!new RegExp(STRIKE_PATH).test(String(to).replaceAll('\\', '/'))) return;
  if (STRIKE_WITH === 'kill') process.kill(process.pid, 'SIGKILL');
  throw Object.assign(new Error(`ENOSPC: no space left on device, rename '${to}'`), { code: 'ENOSPC' });
}

for (const name of ['rename', 'link']) {
  const [atOnce, later] = [fs[`${name}Sync`], fs.promises[name]];
  fs[`${name}Sync`] = (from, to) => strike(to) ?? atOnce(from, to);
  fs.promises[name] = async (from, to) => strike(to) ?? later(from, to);
}
