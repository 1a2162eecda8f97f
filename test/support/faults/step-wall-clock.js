// Preloaded into an agent: SIGUSR2 sets its wall clock ten minutes forward, as NTP may do to a node's.
const realNow = Date.now;
let stepMs = 0;
Date.now = () => realNow() + stepMs;
process.on('SIGUSR2', () => (stepMs += 600_000));
