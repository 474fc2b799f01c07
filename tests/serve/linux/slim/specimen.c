/* An HTTP server that reaches each file under /seen in another way. Its last argument is its port, and MANNER
   chooses its answer, or a further way. */

#define _GNU_SOURCE
#include <dirent.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <netinet/in.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static int is(const char *manner) {
    return getenv("MANNER") && !strcmp(getenv("MANNER"), manner);
}

static void *in_a_thread(void *nothing) {
    open("/seen/thread", O_RDONLY);
    return nothing;
}

static void shut_down(int signal) {
    access("/seen/shutdown", F_OK);
    _exit(signal != SIGTERM);
}

static void open_as_i386(const char *path) {
#ifdef __x86_64__
    char *low = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0);
    long call = 5;
    strcpy(low, path);
    __asm__ volatile("int $0x80" : "+a"(call) : "b"(low), "c"(O_RDONLY) : "memory", "r8", "r9", "r10", "r11");
#else
    open(path, O_RDONLY);
#endif
}

static void look_around(void) {
    struct stat status;
    char text[64];
    stat("/seen/stat", &status);
    lstat("/seen/lstat", &status);
    readlink("/seen/readlink", text, sizeof text);
    open("/links/first", O_RDONLY);
    open("/seen/hard-1", O_RDONLY);
    open("/seen/hard-2", O_RDONLY);
    open("/mounted/file", O_RDONLY);
    for (char *path = strtok(getenv("LOOK_AT") ?: "", " "); path; path = strtok(NULL, " ")) {
        stat(path, &status);
    }
    open((const char *)1, O_RDONLY);
    if (is("i386")) {
        open_as_i386("/seen/i386");
    }

    int seen = open("/seen", O_PATH);
    openat(seen, "openat", O_RDONLY);
    syscall(SYS_openat2, seen, "/openat2", &(struct open_how){.resolve = RESOLVE_IN_ROOT}, sizeof(struct open_how));
    sprintf(text, "/proc/self/fd/%d/proc", seen);
    open(text, O_RDONLY);

    creat("/work/created", 0600);
    symlink("/seen/made-link", "/work/link");
    open("/work/link", O_RDONLY);
    rename("/moved", "/work/moved");
    struct sockaddr_un address = {AF_UNIX, "/sockets/own"};
    bind(socket(AF_UNIX, SOCK_STREAM, 0), (struct sockaddr *)&address, sizeof address);

    pthread_t thread;
    pthread_create(&thread, NULL, in_a_thread, NULL);
    pthread_join(thread, NULL);
    if (fork() == 0) {
        chdir("/links/seen");
        open("../seen/relative", O_RDONLY);
        chroot("/seen");
        open("/chrooted-link", O_RDONLY);
        _exit(0);
    }
    wait(NULL);
    if (is("uring")) {
        syscall(SYS_io_uring_setup, 1, calloc(1, 256));
    }
}

/* It looks at none of the files, so a slim image has none of them. */
static int count_names(void) {
    int count = 0;
    DIR *directory = opendir("/listed");
    for (struct dirent *entry; (entry = readdir(directory));) {
        count += entry->d_name[0] != '.';
    }
    closedir(directory);
    return count;
}

static void answer(int client, long started) {
    char request[4096], body[64] = "";
    int page = open("/seen/page", O_RDONLY);
    read(page, body, sizeof body - 1);
    close(page);
    if (is("listing") || is("unrepeatable")) {
        sprintf(body, "%ld", is("listing") ? count_names() : started);
    }
    int status = is("redirect") && count_names() == 0 ? 302 : 200;
    if (read(client, request, sizeof request) > 0) {
        dprintf(client, "HTTP/1.0 %d OK\r\nContent-Length: %zu\r\n\r\n%s", status, strlen(body), body);
    }
    close(client);
}

int main(int count, char **words) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    signal(SIGTERM, shut_down);
    signal(SIGPIPE, SIG_IGN);
    look_around();
    if (is("plugin") && count_names() == 0) {
        fputs("no plugin was found\n", stderr);
        return 3;
    }
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(atoi(words[count - 1]))};
    if (bind(listener, (struct sockaddr *)&address, sizeof address) || listen(listener, 64)) {
        return 1;
    }
    for (;;) {
        answer(accept(listener, NULL, NULL), now.tv_nsec);
    }
}
