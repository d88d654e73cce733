/* The members are this very program, started with the subcommand "member". */
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/arithmetic.h"
#include "base/clock.h"
#include "parallel/group.h"
#include "parallel/process.h"
#include "tests/support/check_main.h"

enum order {
    ECHO,
    TELL_PID,
    TELL_VARIABLE,
    COUNT_DESCRIPTORS,
    SAY_AND_EXIT,
};

static struct error err;

static int count_descriptors(void)
{
    int count = 0;
    for (int descriptor = 0; descriptor < 1024; descriptor++)
        count += fcntl(descriptor, F_GETFD) >= 0;
    return count;
}

static bool obey(struct link *link, struct frame frame)
{
    int number = frame.kind == TELL_PID ? getpid() : count_descriptors();
    if (frame.kind == TELL_VARIABLE)
        number = getenv(frame.bytes) != NULL;
    if (frame.kind != ECHO)
        frame = (struct frame){frame.kind, sizeof number, &number};
    return link_send(link, &frame, &err) && frame.kind != SAY_AND_EXIT;
}

/* glibc gives constructors the arguments of main. */
__attribute__((constructor)) static void become_member_if_asked(int argc, char **argv)
{
    if (argc < 2 || strcmp(argv[1], "member") != 0)
        return;
    struct link *link = group_join(&err);
    struct frame frame;
    while (link && link_receive(link, &frame, &err) && obey(link, frame))
        continue;
    _exit(3);
}

static struct group *start(uint32_t count)
{
    struct group *group = group_start(&(struct group_command){NULL, "member", count, -1}, &err);
    ASSERT_OK(group, err);
    return group;
}

static struct frame expect(struct group *group, enum group_event event, uint32_t from)
{
    uint32_t member;
    struct frame frame = {0};
    ASSERT_OK(group_wait(group, -1, INFINITY, &member, &frame, &err) == event, err);
    ck_assert_uint_eq(member, from);
    return frame;
}

static int ask(struct group *group, uint32_t member, enum order order, const char *text)
{
    group_send(group, member, &(struct frame){order, (uint32_t)strlen(text) + 1, text});
    return *(const int *)expect(group, GROUP_FRAME, member).bytes;
}

static void stop_member(struct group *group, uint32_t member, pid_t pid)
{
    kill(pid, SIGSTOP);
    while (!group_member_is_stopped(group, member))
        usleep(1000);
}

START_TEST(members_inherit_no_secrets_and_no_descriptors)
{
    const char *withheld[] = {"BULKHEAD_API_KEY", "HF_TOKEN", "https_proxy", "NOTIFY_SOCKET"};
    const char *kept[] = {"CUDA_VISIBLE_DEVICES", "NCCL_IB_PKEY"};
    for (size_t i = 0; i < COUNT_OF(withheld); i++)
        setenv(withheld[i], "x", 1);
    for (size_t i = 0; i < COUNT_OF(kept); i++)
        setenv(kept[i], "a value with KEY in it", 1);
    ck_assert_int_eq(dup2(STDERR_FILENO, 77), 77);

    SCOPED(group) *group = start(2);
    for (size_t i = 0; i < COUNT_OF(withheld); i++)
        ck_assert_msg(!ask(group, 1, TELL_VARIABLE, withheld[i]), "%s", withheld[i]);
    for (size_t i = 0; i < COUNT_OF(kept); i++)
        ck_assert_msg(ask(group, 1, TELL_VARIABLE, kept[i]), "%s", kept[i]);
    ck_assert_int_eq(ask(group, 1, COUNT_DESCRIPTORS, ""),
                     4); /* The standard three, and its link. */
}
END_TEST

START_TEST(members_do_not_hear_the_terminal)
{
    SCOPED(group) *group = start(1);
    pid_t pid = ask(group, 0, TELL_PID, "");
    kill(pid, SIGINT);
    kill(pid, SIGTERM);
    kill(pid, SIGHUP);
    ck_assert_int_eq(ask(group, 0, TELL_PID, ""), pid);
}
END_TEST

START_TEST(an_end_is_reported_with_its_cause_after_the_last_frame)
{
    SCOPED(group) *exiting = start(3);
    ask(exiting, 2, SAY_AND_EXIT, "");
    expect(exiting, GROUP_LOST, 2);
    ck_assert_str_eq(err.message, "the process exited with status 3");

    SCOPED(group) *killed = start(2);
    kill(ask(killed, 1, TELL_PID, ""), SIGUSR1);
    expect(killed, GROUP_LOST, 1);
    ck_assert_str_eq(err.message, "the process was killed by SIGUSR1");
}
END_TEST

START_TEST(a_death_is_known_before_the_process_is_reaped)
{
    SCOPED(group) *group = start(1);
    pid_t pid = ask(group, 0, TELL_PID, "");
    ck_assert(!process_is_failing(pid, &err));
    stop_member(group, 0, pid);
    ck_assert(!process_is_failing(pid, &err));
    kill(pid, SIGKILL);
    siginfo_t end;
    ck_assert_int_eq(waitid(P_PID, (id_t)pid, &end, WEXITED | WNOWAIT), 0);
    ck_assert(process_is_failing(pid, &err));
    ASSERT_SAYS(err, "killed by SIGKILL");
}
END_TEST

START_TEST(a_stopped_member_blocks_nothing)
{
    static char large[32 << 20];
    large[sizeof large - 1] = 'z';
    SCOPED(group) *group = start(2);
    pid_t pid = ask(group, 0, TELL_PID, "");
    stop_member(group, 0, pid);
    group_send(group, 0, &(struct frame){ECHO, sizeof large, large});
    ck_assert_int_ne(ask(group, 1, TELL_PID, ""), pid);
    ck_assert(!group_member_is_stopped(group, 1));

    uint32_t member;
    struct frame frame;
    int wake[2];
    ck_assert_int_eq(pipe(wake), 0);
    ck_assert(group_wait(group, wake[0], clock_now() + 0.01, &member, &frame, &err) ==
              GROUP_TIMEOUT);
    ck_assert_int_eq(write(wake[1], "", 1), 1);
    ck_assert(group_wait(group, wake[0], INFINITY, &member, &frame, &err) == GROUP_WOKEN);

    kill(pid, SIGCONT);
    frame = expect(group, GROUP_FRAME, 0);
    ck_assert(frame.length == sizeof large && memcmp(frame.bytes, large, sizeof large) == 0);
}
END_TEST

START_TEST(freeing_a_group_leaves_nothing)
{
    int descriptors_before = count_descriptors();
    struct group *group = start(3);
    stop_member(group, 1, ask(group, 1, TELL_PID, ""));
    group_free(group);
    ck_assert_int_eq(waitpid(-1, NULL, WNOHANG), -1);
    ck_assert_int_eq(count_descriptors(), descriptors_before);
}
END_TEST

/* A stopped member cannot notice its link closing, so this is the kernel's doing. */
START_TEST(a_stopped_member_dies_with_its_front)
{
    ck_assert_int_eq(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
    pid_t front = fork();
    if (front == 0) {
        struct group *group = start(1);
        stop_member(group, 0, ask(group, 0, TELL_PID, ""));
        (void)raise(SIGKILL);
    }
    for (int process = 0; process < 2; process++) {
        int status;
        ck_assert_int_gt(wait(&status), 0);
        ck_assert(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
    }
}
END_TEST

START_TEST(a_missing_program_is_named)
{
    ck_assert(!group_start(&(struct group_command){"/no/such/program", "member", 2, -1}, &err));
    ck_assert_str_eq(err.message, "cannot run /no/such/program: No such file or directory");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("group");
    TCase *cases = tcase_create("group");
    tcase_add_test(cases, members_inherit_no_secrets_and_no_descriptors);
    tcase_add_test(cases, members_do_not_hear_the_terminal);
    tcase_add_test(cases, an_end_is_reported_with_its_cause_after_the_last_frame);
    tcase_add_test(cases, a_death_is_known_before_the_process_is_reaped);
    tcase_add_test(cases, a_stopped_member_blocks_nothing);
    tcase_add_test(cases, freeing_a_group_leaves_nothing);
    tcase_add_test(cases, a_stopped_member_dies_with_its_front);
    tcase_add_test(cases, a_missing_program_is_named);
    suite_add_tcase(suite, cases);
    return suite;
}
