// The server that test pods run. It answers HTTP/1 and gRPC health checks on every address given, and takes orders
// on a Unix socket, so a test can change and count what it does without exec and without a route to the pod.
// It wakes only for traffic, which keeps 250 copies cheap.
//
// usage: app [-c CONTROL_SOCKET] [-m MODE] [-d DELAY_MS] [-b BACKLOG] [-f FILE] [ADDRESS PORT]...
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

enum { MAX_LISTENERS = 16, MAX_CLIENTS = 512, MAX_ARRIVALS = 2048, DRIP_MS = 100, THINK_MS = 5, SLOW_MS = 750 };
enum mode { OK, FAIL, HANG, DRIP, STREAM, THINK, CLOSED, EXIT, SLOW, SPIN, READ, DEAF, MODES };
static const char *const mode_names[MODES] = {"ok",     "503",  "hang", "drip", "stream", "think",
                                              "closed", "exit", "slow", "spin", "read",   "deaf"};

struct client {
  int fd;
  enum mode mode; // as it was when the connection came
  int answered, http2;
  double reply_at; // in the modes THINK and SLOW
  size_t length;
  unsigned char input[2048];
};

static enum mode mode;
static char **endpoints;
static int endpoint_count, listeners[MAX_LISTENERS], listener_count, client_count;
static struct client clients[MAX_CLIENTS];
static unsigned long connections, requests;
static struct {
  double time;
  int listener;
} arrivals[MAX_ARRIVALS];
static double listening_since, listen_after;
static int backlog = 1024;
static const char *file_to_read;

static void die(const char *what) {
  perror(what);
  exit(2);
}

static void leave(int signal) {
  (void)signal;
  _exit(0);
}

static double now_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

static void set_mode(const char *name) {
  for (enum mode each = 0; each < MODES; each++)
    if (!strcmp(name, mode_names[each])) {
      mode = each;
      return;
    }
  errno = EINVAL;
  die(name);
}

static int listen_on(int family, const void *address, socklen_t size) {
  int on = 1, fd = socket(family, SOCK_STREAM | SOCK_NONBLOCK, 0);
  setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  if (family == AF_INET6) setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &on, sizeof on);
  if (bind(fd, address, size) || listen(fd, backlog)) die("listen");
  return fd;
}

static void open_or_close_listeners(void) {
  while (mode == CLOSED && listener_count) close(listeners[--listener_count]);
  if (mode == CLOSED || listener_count || now_ms() < listen_after) return;
  for (; listener_count < endpoint_count; listener_count++) {
    const char *host = endpoints[2 * listener_count];
    in_port_t port = htons(atoi(endpoints[2 * listener_count + 1]));
    struct sockaddr_in v4 = {.sin_family = AF_INET, .sin_port = port};
    struct sockaddr_in6 v6 = {.sin6_family = AF_INET6, .sin6_port = port};
    if (inet_pton(AF_INET, host, &v4.sin_addr)) listeners[listener_count] = listen_on(AF_INET, &v4, sizeof v4);
    else if (inet_pton(AF_INET6, host, &v6.sin6_addr)) listeners[listener_count] = listen_on(AF_INET6, &v6, sizeof v6);
    else errno = EINVAL, die(host);
  }
  listening_since = now_ms();
}

// An order is a mode's name, "stats" or "arrivals". The answer, in JSON, comes once the order is in force.
static void obey(int control) {
  int fd = accept(control, NULL, NULL);
  if (fd < 0) return;
  char order[16] = "";
  if (read(fd, order, sizeof order - 1) > 0 && strcmp(order, "stats") && strcmp(order, "arrivals")) set_mode(order);
  open_or_close_listeners();
  if (!strcmp(order, "arrivals")) {
    unsigned long first = connections > MAX_ARRIVALS ? connections - MAX_ARRIVALS : 0;
    FILE *out = fdopen(fd, "w");
    fputc('[', out);
    for (unsigned long n = first; n < connections; n++)
      fprintf(out, "%s[%.2f,%s]", n > first ? "," : "", arrivals[n % MAX_ARRIVALS].time,
              endpoints[2 * arrivals[n % MAX_ARRIVALS].listener + 1]);
    fputc(']', out);
    fclose(out);
    return;
  }
  dprintf(fd, "{\"connections\":%lu,\"requests\":%lu,\"open\":%d,\"listeningSince\":%.2f}", connections, requests,
          client_count, listener_count ? listening_since : 0);
  close(fd);
}

static int say(struct client *client, const void *bytes, size_t size) {
  return send(client->fd, bytes, size, 0) >= 0 || errno == EAGAIN;
}
#define SAY(client, literal) say(client, literal, sizeof literal - 1)

static void consume(struct client *client, size_t size) {
  memmove(client->input, client->input + size, client->length -= size);
}

// Just enough HTTP/2 for one gRPC health check on stream 1. Returns whether to keep the connection.
static int serve_grpc(struct client *client) {
  enum { HEAD = 9, DATA = 0, SETTINGS = 4, PING = 6, END_STREAM = 1, ACK = 1 };
  while (client->length >= HEAD) {
    unsigned char *frame = client->input;
    size_t size = HEAD + (frame[0] << 16 | frame[1] << 8 | frame[2]);
    if (client->length < size) break;
    if (frame[3] == SETTINGS && !(frame[4] & ACK)) SAY(client, "\0\0\0\4\1\0\0\0\0");
    if (frame[3] == PING && !(frame[4] & ACK)) frame[4] = ACK, say(client, frame, size);
    if (frame[3] == DATA && frame[4] & END_STREAM) {
      requests++;
#define GRPC_REPLY(status)                                                                                             \
  "\0\0\x14\1\4\0\0\0\1\x88\x0f\x10\x10" "application/grpc"                                                            \
  "\0\0\7\0\0\0\0\0\1\0\0\0\0\2\x08" status "\0\0\x0f\1\5\0\0\0\1\0\x0bgrpc-status\1" "0"
      if (client->mode == OK) SAY(client, GRPC_REPLY("\1"));
      if (client->mode == FAIL) SAY(client, GRPC_REPLY("\2"));
    }
    consume(client, size);
  }
  return 1;
}

// Returns whether to keep the connection.
static int serve(struct client *client) {
  static const char preface[] = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
  if (client->answered) client->length = 0;
  // A head too long to hold is dropped, all but what may be the start of its last line.
  if (client->length == sizeof client->input) consume(client, client->length - 3);
  ssize_t got = read(client->fd, client->input + client->length, sizeof client->input - client->length);
  if (got <= 0) return got < 0 && errno == EAGAIN;
  client->length += got;
  if (!client->http2 && client->length >= sizeof preface - 1 && !memcmp(client->input, preface, sizeof preface - 1)) {
    client->http2 = 1;
    consume(client, sizeof preface - 1);
    SAY(client, "\0\0\0\4\0\0\0\0\0");
  }
  if (client->http2) return serve_grpc(client);
  if (client->answered || !memmem(client->input, client->length, "\r\n\r\n", 4)) return 1;
  client->answered = 1;
  requests++;
  if (client->mode == OK) SAY(client, "HTTP/1.1 200 OK\r\nContent-Length: 3\r\nConnection: close\r\n\r\nok\n");
  if (client->mode == FAIL) SAY(client, "HTTP/1.1 503 Unavailable\r\nContent-Length: 0\r\nConnection: close\r\n\r\n");
  if (client->mode == DRIP || client->mode == STREAM) SAY(client, "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n");
  if (client->mode == THINK) client->reply_at = now_ms() + THINK_MS;
  if (client->mode == SLOW) client->reply_at = now_ms() + SLOW_MS;
  return client->mode != OK && client->mode != FAIL;
}

static void admit(int listener) {
  int fd = accept4(listeners[listener], NULL, NULL, SOCK_NONBLOCK);
  if (fd < 0) return;
  arrivals[connections % MAX_ARRIVALS].time = now_ms();
  arrivals[connections++ % MAX_ARRIVALS].listener = listener;
  if (client_count == MAX_CLIENTS) close(fd);
  else clients[client_count++] = (struct client){.fd = fd, .mode = mode};
}

// A test leaves a mode in the file CONTROL_SOCKET.start to decide how a restarted container begins.
static int open_control(const char *path) {
  struct sockaddr_un address = {.sun_family = AF_UNIX};
  char name[16], start[sizeof address.sun_path + 8];
  snprintf(start, sizeof start, "%s.start", path);
  FILE *file = fopen(start, "r");
  if (file && fscanf(file, "%15s", name) == 1) set_mode(name);
  if (file) fclose(file);
  snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
  unlink(path);
  return listen_on(AF_UNIX, &address, sizeof address);
}

// Touches the next pages of the file. They are first dropped from the cache, so that they count against this container.
static void read_on(void) {
  static volatile const char *bytes;
  static off_t size, at;
  if (!bytes) {
    int fd = open(file_to_read, O_RDONLY);
    if (fd < 0 || (size = lseek(fd, 0, SEEK_END)) <= 0) die(file_to_read);
    posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
    if ((bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0)) == MAP_FAILED) die("mmap");
    madvise((void *)bytes, size, MADV_RANDOM);
  }
  for (int page = 0; page < 64; page++) (void)bytes[at = (at + 4096) % size];
}

static void turn(int control) {
  static char filler[16384];
  static double next_drip;
  struct pollfd polled[1 + MAX_LISTENERS + MAX_CLIENTS];
  int count = 0, timeout = listen_after > now_ms() ? (int)(listen_after - now_ms()) + 1 : -1;
  open_or_close_listeners();
  for (int i = 0; i < client_count; i++) {
    int streaming = clients[i].answered && clients[i].mode == STREAM;
    if (clients[i].answered && clients[i].mode == DRIP) timeout = DRIP_MS;
    int reply_in = clients[i].reply_at > now_ms() ? (int)(clients[i].reply_at - now_ms()) + 1 : 0;
    if (clients[i].reply_at && (timeout < 0 || reply_in < timeout)) timeout = reply_in;
    polled[count++] = (struct pollfd){clients[i].fd, POLLIN | (streaming ? POLLOUT : 0), 0};
  }
  int first_listener = count;
  if (mode == READ) read_on();
  if (mode == SPIN || mode == READ) timeout = 0;
  for (int i = 0; i < listener_count && mode != DEAF; i++) polled[count++] = (struct pollfd){listeners[i], POLLIN, 0};
  polled[count] = (struct pollfd){control, POLLIN, 0};
  poll(polled, count + 1, timeout);

  int drip = now_ms() >= next_drip;
  if (drip) next_drip = now_ms() + DRIP_MS;
  for (int i = client_count - 1; i >= 0; i--) {
    struct client *client = &clients[i];
    int keep = polled[i].revents & ~POLLOUT ? serve(client) : 1;
    if (keep && polled[i].revents & POLLOUT) keep = say(client, memset(filler, 'a', sizeof filler), sizeof filler);
    if (keep && drip && client->answered && client->mode == DRIP) keep = SAY(client, "a");
    if (keep && client->reply_at && now_ms() >= client->reply_at) {
      SAY(client, "HTTP/1.1 200 OK\r\nContent-Length: 3\r\nConnection: close\r\n\r\n");
      SAY(client, "ok\n");
      keep = 0;
    }
    if (keep) continue;
    close(client->fd);
    *client = clients[--client_count];
  }
  for (int i = first_listener; i < count; i++)
    if (polled[i].revents) admit(i - first_listener);
  if (polled[count].revents) obey(control);
}

int main(int argc, char **argv) {
  const char *control_path = NULL;
  signal(SIGTERM, leave);
  signal(SIGPIPE, SIG_IGN);
  for (int option; (option = getopt(argc, argv, "c:m:d:b:f:")) != -1;) {
    if (option == 'c') control_path = optarg;
    else if (option == 'm') set_mode(optarg);
    else if (option == 'd') listen_after = now_ms() + atof(optarg);
    else if (option == 'b') backlog = atoi(optarg);
    else if (option == 'f') file_to_read = optarg;
    else return 2;
  }
  endpoints = argv + optind;
  endpoint_count = (argc - optind) / 2;
  if (endpoint_count > MAX_LISTENERS) errno = E2BIG, die("addresses");
  int control = control_path ? open_control(control_path) : -1;
  while (mode != EXIT) turn(control);
  return 1;
}
