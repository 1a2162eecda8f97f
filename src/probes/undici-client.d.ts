// undici's entry point also loads fetch, WebSocket, caches and mocks, which the agent has no memory to spare for.
declare module 'undici/lib/dispatcher/client.js' {
  import { Client } from 'undici';
  export default Client;
}
