// npm and yarn prepare a git dependency by running its scripts, in some versions even with scripts off.
const processes = require('child_process');
const refuse = () => {
  throw new Error('No program may be started while dependencies are fetched.');
};
processes.ChildProcess.prototype.spawn = refuse;
processes.spawnSync = processes.execSync = processes.execFileSync = refuse;
