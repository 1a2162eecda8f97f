/* Questions about the helper's namespace. With no capability, these sockets can change nothing. */
#define _GNU_SOURCE
#include "netlink.h"

#include <errno.h>
#include <linux/inet_diag.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <string.h>
#include <unistd.h>

static int routes = -1, sockets = -1;

/* Connected to the kernel, so that no process of the pod can send to it. */
static int open_one(int protocol) {
  int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK, protocol);
  struct sockaddr_nl kernel = {.nl_family = AF_NETLINK};
  return fd >= 0 && connect(fd, (struct sockaddr *)&kernel, sizeof kernel) == 0 ? fd : -1;
}

int open_netlink(void) {
  /* A kernel may be built without this one. The agent then looks in /proc, which is only slower. */
  sockets = open_one(NETLINK_SOCK_DIAG);
  routes = open_one(NETLINK_ROUTE);
  return routes < 0 ? -1 : 0;
}

/* The kernel answers within sendmsg(). Returns the answer's body, or NULL with errno set. */
static const void *ask(int fd, struct nlmsghdr *question) {
  static union {
    struct nlmsghdr header;
    char bytes[1024];
  } answer;
  question->nlmsg_flags = NLM_F_REQUEST;
  struct iovec data = {.iov_base = question, .iov_len = question->nlmsg_len};
  if (sendmsg(fd, &(struct msghdr){.msg_iov = &data, .msg_iovlen = 1}, 0) < 0) return NULL;
  if (read(fd, &answer, sizeof answer) < (ssize_t)NLMSG_LENGTH(sizeof(struct rtmsg))) return NULL;
  if (answer.header.nlmsg_type != NLMSG_ERROR) return NLMSG_DATA(&answer.header);
  errno = -((const struct nlmsgerr *)NLMSG_DATA(&answer.header))->error;
  return NULL;
}

bool is_loopback(const union address *address) {
  if (address->any.sa_family == AF_INET6) return IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
  return ntohl(address->v4.sin_addr.s_addr) >> 24 == 127;
}

/* Returns how many bytes it copied. */
static unsigned short copy_ip(void *to, const union address *address) {
  bool is_v6 = address->any.sa_family == AF_INET6;
  memcpy(to, is_v6 ? (const void *)&address->v6.sin6_addr : &address->v4.sin_addr, is_v6 ? 16 : 4);
  return is_v6 ? 16 : 4;
}

int check_local(const union address *address) {
  if (is_loopback(address)) return 0;
  /* It would go by the IPv4 routes, and be checked against the IPv6 ones. */
  if (address->any.sa_family == AF_INET6 && IN6_IS_ADDR_V4MAPPED(&address->v6.sin6_addr)) return EPERM;
  struct {
    struct nlmsghdr header;
    struct rtmsg route;
    struct rtattr attribute;
    char ip[16];
  } question = {.header.nlmsg_type = RTM_GETROUTE, .attribute.rta_type = RTA_DST};
  unsigned short size = copy_ip(question.ip, address);
  question.route = (struct rtmsg){.rtm_family = address->any.sa_family, .rtm_dst_len = size * 8};
  question.attribute.rta_len = RTA_LENGTH(size);
  question.header.nlmsg_len = NLMSG_LENGTH(sizeof question.route) + RTA_LENGTH(size);
  const struct rtmsg *route = ask(routes, &question.header);
  if (route) return route->rtm_type == RTN_LOCAL ? 0 : EPERM;
  return errno != 0 ? errno : EPERM;
}

/* With no such connection, the kernel answers with the socket that would accept it, which has no remote port. */
static const struct inet_diag_msg *find_server_socket(const union address *remote, const union address *local) {
  struct {
    struct nlmsghdr header;
    struct inet_diag_req_v2 socket;
  } question = {
      .header = {.nlmsg_len = sizeof question, .nlmsg_type = SOCK_DIAG_BY_FAMILY},
      .socket = {.sdiag_family = remote->any.sa_family, .sdiag_protocol = IPPROTO_TCP, .idiag_states = ~0U},
  };
  /* As the server's socket sees it. The port is at the same place in both families. */
  struct inet_diag_sockid *id = &question.socket.id;
  copy_ip(id->idiag_src, remote);
  copy_ip(id->idiag_dst, local);
  id->idiag_sport = remote->v4.sin_port;
  id->idiag_dport = local->v4.sin_port;
  id->idiag_cookie[0] = id->idiag_cookie[1] = INET_DIAG_NOCOOKIE;
  return ask(sockets, &question.header);
}

enum peer look_for_peer(const union address *remote, const union address *local) {
  if (is_loopback(remote)) return PEER_FOUND;
  const struct inet_diag_msg *found = find_server_socket(remote, local);
  if (!found) return NO_SOCKET;
  return found->id.idiag_dport == local->v4.sin_port ? PEER_FOUND : ONLY_LISTENER;
}

bool look_at_queue(const union address *address, struct accept_queue *queue) {
  union address nobody = {.v6 = {.sin6_family = address->any.sa_family}};
  const struct inet_diag_msg *listener = find_server_socket(address, &nobody);
  if (listener) *queue = (struct accept_queue){listener->idiag_rqueue, listener->idiag_wqueue};
  return listener != NULL;
}
