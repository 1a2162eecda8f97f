#pragma once

/* The number in the agent's `beat` file, or 0. */
long long read_beat(int file);

/* For kubelet's probes of the agent's container. Each returns an exit status. */
int await_beat(void);
int await_ready(void);
