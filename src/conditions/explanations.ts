// Phrases with which a shadow explains what it has seen. `nsprobe plan` looks for them.
export const BLAME_THE_NETWORK =
  'the app passes it inside the pod, so look at the network between the node and the pod';
export const BLAME_THE_COMMAND =
  "the app passes the same check without the command, so look at the command's own failures";
export const BLAME_THE_ANSWER =
  'the app passes it inside the pod, and gives kubelet another answer, so look at how it treats requests from the node';
export const BLAME_SLOW_ANSWERS =
  'the app passes it inside the pod, but close to its timeout: raise timeoutSeconds, or find what slows the app';
export const NOT_ON_LOCALHOST = 'so a probe of localhost would not reach it';
export const TAKE_OVER_LOCALHOST = 'have nsprobe probe it with nsprobe.io/takeover=localhost';
