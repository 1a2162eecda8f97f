/*
 * A process that changes without ending. At each line on its input it does the next thing, and prints a line:
 * its main thread ends while another goes on, and then that other thread execs a shell.
 */
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static pthread_t main_thread;

static void say_and_wait(void) {
  char byte;
  if (write(STDOUT_FILENO, "\n", 1) != 1 || read(STDIN_FILENO, &byte, 1) != 1) _exit(1);
}

static void *outlive_main(void *unused) {
  pthread_join(main_thread, NULL);
  say_and_wait();
  execlp("sh", "sh", "-c", "echo; read _", NULL);
  return unused;
}

int main(void) {
  pthread_t other;
  main_thread = pthread_self();
  say_and_wait();
  pthread_create(&other, NULL, outlive_main, NULL);
  pthread_exit(NULL);
}
