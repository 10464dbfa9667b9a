/* The registered hook, without an interpreter to start. It only carries bytes.
 *
 *     compass-client PYTHON -I -S CLIENT.PY [AGENT [FOLDER...]]
 *
 * It does what client.py does when a worker answers. In every other case it runs its arguments,
 * with the same input. docs/architecture.md describes the protocol.
 */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/un.h>
#include <unistd.h>

#ifdef __APPLE__
#define st_mtim st_mtimespec
#endif
#ifndef SILENCE_LIMIT
#define SILENCE_LIMIT 30 /* seconds; a working worker sends a space every second */
#endif
#define FORMAT(buffer, ...) ((size_t)snprintf(buffer, sizeof buffer, __VA_ARGS__) < sizeof buffer)

enum { PYTHON = 1, SCRIPT = 4, AGENT = 5 };
extern char **environ;

/* Memory that is never touched costs nothing. What doesn't fit is left to client.py. */
static char payload[16 << 20], reply[16 << 20], head[1 << 20];
static size_t payload_size, reply_size, head_size;
static char started[32];

static int write_all(int descriptor, const char *bytes, size_t size) {
    while (size > 0) {
        ssize_t written = write(descriptor, bytes, size);
        if (written < 0 && errno == EINTR) continue;
        if (written < 0) return 0;
        bytes += written;
        size -= (size_t)written;
    }
    return 1;
}

static ssize_t read_some(int descriptor, char *buffer, size_t room) {
    ssize_t count;
    do count = read(descriptor, buffer, room);
    while (count < 0 && errno == EINTR);
    return count;
}

/* Whether all of the input was read. */
static int read_payload(void) {
    while (payload_size < sizeof payload) {
        ssize_t count = read_some(0, payload + payload_size, sizeof payload - payload_size);
        if (count <= 0) return count == 0;
        payload_size += (size_t)count;
    }
    return 0;
}

static int make_head(const char *agent) {
    char line[512];
    size_t variables_size = 0;
    for (char **each = environ; *each; each++) variables_size += strlen(*each) + 1;
    if (!FORMAT(line, "compass/1 event %s %ld %zu %zu %s\n", started, (long)getppid(),
                variables_size, payload_size, agent))
        return 0;
    if (variables_size > sizeof head - sizeof line) return 0;
    char *end = stpcpy(head, line);
    for (char **each = environ; *each; each++) end = stpcpy(end, *each) + 1;
    head_size = (size_t)(end - head);
    return 1;
}

/* Enters the worker's folder, if it is the user's alone. There the socket's path is short. */
static int enter_run_folder(void) {
    char folder[4096];
    struct stat status;
    const char *root = getenv("ONLOOKER_DIR"), *home = "";
    if (!root || !*root) root = "~/.onlooker";
    if (strncmp(root, "~/", 2) == 0) {
        home = getenv("HOME") ? getenv("HOME") : "";
        root++;
    }
    if (!FORMAT(folder, "%s%s/compass/run", home, root) || chdir(folder) || stat(".", &status))
        return 0;
    return status.st_uid == geteuid() && !(status.st_mode & 077);
}

/* A connection, or -1. The working folder is as it was. */
static int connect_to_worker(const char *script) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    struct timeval limit = {.tv_sec = SILENCE_LIMIT};
    struct stat status;
    /* Installing replaces the script, so new code never talks to an old worker. */
    if (stat(script, &status)) return -1;
    long long changed = status.st_mtim.tv_sec * 1000000000LL + status.st_mtim.tv_nsec;
    if (!FORMAT(address.sun_path, "%llx-%llx.v1", (unsigned long long)status.st_ino, changed))
        return -1;
    int here = open(".", O_RDONLY | O_CLOEXEC), worker = socket(AF_UNIX, SOCK_STREAM, 0);
    if (worker < 0) return -1;
    fcntl(worker, F_SETFD, FD_CLOEXEC);
    setsockopt(worker, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
    setsockopt(worker, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
    if (here < 0 || !enter_run_folder() ||
        connect(worker, (struct sockaddr *)&address, sizeof address))
        worker = -1;
    return here < 0 || fchdir(here) ? -1 : worker;
}

static int cause_of_failure(void) {
    return errno == EAGAIN ? ETIMEDOUT : ECONNRESET;
}

/* 0 once the whole reply is here, or else why it is not. */
static int converse(int worker) {
    if (!write_all(worker, head, head_size) || !write_all(worker, payload, payload_size))
        return cause_of_failure();
    while (reply_size == 0 || reply[reply_size - 1] != '\0') {
        if (reply_size == sizeof reply) return ECONNRESET;
        ssize_t count = read_some(worker, reply + reply_size, sizeof reply - reply_size);
        if (count <= 0) return count ? cause_of_failure() : ECONNRESET;
        size_t spaces = 0;
        while (reply_size == 0 && spaces < (size_t)count && reply[spaces] == ' ') spaces++;
        if (spaces) memmove(reply, reply + spaces, (size_t)count - spaces);
        reply_size += (size_t)count - spaces;
    }
    return 0;
}

/* Makes what was read of the input readable again, followed by any more of it. */
static int replay_input(int is_whole) {
    int ends[2];
    if (pipe(ends)) return 0;
    pid_t writer = fork();
    if (writer < 0) return 0;
    if (writer > 0) return !close(ends[1]) && dup2(ends[0], 0) == 0 && !close(ends[0]);
    close(ends[0]);
    ssize_t count = (ssize_t)payload_size;
    while (count > 0 && write_all(ends[1], payload, (size_t)count) && !is_whole)
        count = read_some(0, payload, sizeof payload);
    _exit(0);
}

/* `failure` is set if a worker was given the call. The script must then not send it again. */
static void run_script(int count, char **words, int failure) {
    char option[64];
    char **command = calloc((size_t)count + 1, sizeof *command), **next = command;
    if (!command || !FORMAT(option, "--failed=%d,%s", failure, started)) return;
    for (int index = PYTHON; index < count; index++) {
        *next++ = words[index];
        if (index == SCRIPT && failure) *next++ = option;
    }
    execv(command[0], command);
    free(command);
}

int main(int count, char **words) {
    struct timeval now;
    if (count <= SCRIPT) {
        fputs("usage: compass-client PYTHON -I -S CLIENT.PY [AGENT [FOLDER...]]\n", stderr);
        return 1;
    }
    signal(SIGPIPE, SIG_IGN);
    gettimeofday(&now, NULL);
    snprintf(started, sizeof started, "%lld.%06d", (long long)now.tv_sec, (int)now.tv_usec);
    int is_whole = read_payload(), worker = -1, failure = 0;
    if (is_whole && make_head(count > AGENT ? words[AGENT] : ""))
        worker = connect_to_worker(words[SCRIPT]);
    if (worker >= 0) {
        failure = converse(worker);
        if (!failure) return !write_all(1, reply, reply_size - 1);
        close(worker);
    }
    if (replay_input(is_whole)) run_script(count, words, failure);
    perror("Compass could not run its hook");
    return 1;
}
