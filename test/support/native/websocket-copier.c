/* The tunnel's copying alone, with the runtime's stream as descriptor 3. */
#include "../../../native/launcher/websocket.h"

int main(void) {
  copy_over_websocket(3);
  return 0;
}
