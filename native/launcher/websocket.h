/* As much of a WebSocket client as a runtime's exec stream needs. Each message begins with the number of a descriptor. */
#pragma once

#include <stdbool.h>

/* Sends the HTTP request, and returns whether the server switched protocols. */
bool open_websocket(int socket, const char *request);

/* Standard input goes to the command, and its output to standard output, until either side ends. */
void copy_over_websocket(int socket);
