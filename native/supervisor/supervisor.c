/*
 * The unprivileged parent of Node.js in the agent's container. It replaces an agent that has crashed or frozen, or is
 * about to reach the memory limit. It shares two files with the agent, in NSPROBE_STATE_DIR:
 *
 *   beat     a number that the agent raises from its event loop, and whether it is ready
 *   ending   for the next agent: how the last one ended, and by how many bytes it had grown since its last beat
 */
#define _GNU_SOURCE
#include "supervisor.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "../common.h"
#include "../sandbox/node-filter.h"
#include "health.h"
#include "queues.h"
#include "watch.h"

enum {
  DEFAULT_FREEZE_SECONDS = 4,
  /* So many short lives in a row are no pod's doing. The container then ends, which kubelet shows to all. */
  MAX_SHORT_LIVES = 20,
  SHORT_LIFE_MS = 60 * 1000,
  CANNOT_START = 4,
};

struct agent {
  pid_t pid;
  struct watch watch;
  /* Set if the supervisor killed it. */
  const char *killed_for;
  int status;
};

static sigset_t awaited_signals;
static int beat_file;
static bool is_stopping;

static int cannot(const char *action, const char *object, const char *fix) {
  fprintf(stderr, "nsprobe: cannot %s %s (%s)%s\n", action, object, strerror(errno), fix);
  return CANNOT_START;
}

static int become(char **command) {
  execvp(command[0], command);
  return cannot("run", command[0], "");
}

static pid_t start(char **command) {
  pid_t supervisor = getpid();
  pid_t pid = fork();
  if (pid != 0) return pid;
  /* A node must have one writer, so the agent does not outlive its supervisor. */
  if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != supervisor) _exit(CANNOT_START);
  /* A core dump takes seconds, and holds pods' secrets. A limit of 1, unlike 0, also stops one that is piped. */
  setrlimit(RLIMIT_CORE, &(struct rlimit){1, 1});
  sigprocmask(SIG_UNBLOCK, &awaited_signals, NULL);
  open_accept_queues(command);
  /* An agent that is root starts its own launcher, which has to signal its children. */
  if (geteuid() != 0 && confine_agent() != 0) _exit(cannot("install", "a seccomp filter", ""));
  _exit(become(command));
}

/* Sleeps that long, or until the agent ends. A request to stop is passed on. */
static void wait_for_signal(const struct agent *agent, long long ms) {
  int signal = sigtimedwait(&awaited_signals, NULL, &(struct timespec){.tv_nsec = ms * 1000000});
  if (signal != SIGTERM && signal != SIGINT) return;
  is_stopping = true;
  kill(agent->pid, signal);
}

static void watch_until_it_ends(struct agent *agent) {
  long long sampled_at = now_ms();
  while (waitpid(agent->pid, &agent->status, WNOHANG) == 0) {
    long long now = now_ms();
    /* The limit is read each time, since a pod can be resized. */
    struct sample sample = {.memory_limit = memory_limit(), .ms_since_last = now - sampled_at};
    sampled_at = now;
    if (!agent->killed_for && read_vitals(agent->pid, &sample.vitals)) {
      sample.beat = read_beat(beat_file);
      sample.is_log_blocked = is_log_blocked();
      agent->killed_for = judge(&agent->watch, &sample);
      if (agent->killed_for) kill(agent->pid, SIGKILL);
    }
    wait_for_signal(agent, next_sample_ms(&sample));
  }
}

/* Any other signal, such as SIGHUP, came from outside. */
static bool is_fault(int signal) {
  return signal == SIGABRT || signal == SIGBUS || signal == SIGFPE || signal == SIGILL || signal == SIGSEGV ||
         signal == SIGSYS || signal == SIGTRAP;
}

static void write_ending(int folder, const struct agent *agent) {
  bool was_killed = WIFSIGNALED(agent->status) && !is_fault(WTERMSIG(agent->status));
  const char *cause = agent->killed_for ? agent->killed_for : was_killed ? "killed" : "crash";
  int file = openat(folder, "ending", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
  if (file < 0) return;
  dprintf(file, "%s %lld\n", cause, agent->watch.grown_bytes);
  close(file);
}

static int exit_status_of(int status) { return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status); }

static long long freeze_ms(void) {
  long long seconds = (long long)parse_number(getenv("NSPROBE_FREEZE_SECONDS"), 3600);
  return (seconds > 0 ? seconds : DEFAULT_FREEZE_SECONDS) * 1000;
}

int supervise(char **command) {
  const char *path = getenv("NSPROBE_STATE_DIR");
  if (!path || !*path) return become(command);
  int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  beat_file = folder < 0 ? -1 : openat(folder, "beat", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  if (beat_file < 0) return cannot("write in", path, ": NSPROBE_STATE_DIR must name a writable folder");

  prctl(PR_SET_NAME, "nsprobe-super");
  /* The agent has the same user, and could otherwise write this process's memory to get out of its filter. */
  prctl(PR_SET_DUMPABLE, 0);
  sigemptyset(&awaited_signals);
  sigaddset(&awaited_signals, SIGCHLD);
  sigaddset(&awaited_signals, SIGTERM);
  sigaddset(&awaited_signals, SIGINT);
  sigprocmask(SIG_BLOCK, &awaited_signals, NULL);

  for (int short_lives = 0; short_lives < MAX_SHORT_LIVES;) {
    long long started_at = now_ms();
    if (ftruncate(beat_file, 0) != 0) return cannot("write in", path, "");
    struct agent agent = {.pid = start(command), .watch = {.freeze_ms = freeze_ms()}};
    if (agent.pid < 0) return cannot("start", command[0], "");
    watch_until_it_ends(&agent);
    /* One that never started has wrong flags or the like, and the next would too. */
    if (is_stopping || agent.status == 0 || read_beat(beat_file) == 0) return exit_status_of(agent.status);
    write_ending(folder, &agent);
    short_lives = now_ms() - started_at < SHORT_LIFE_MS ? short_lives + 1 : 0;
  }
  fprintf(stderr, "nsprobe: %d agents in a row ended within a minute: the log above says how\n", MAX_SHORT_LIVES);
  return 1;
}
