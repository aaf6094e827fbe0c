/* What src/os does about Windows' own ways. Given words, this is the child of one of its tests. */
#include <locale.h>

#include "base/stamp.h"
#include "os/descriptor.h"
#include "os/library.h"
#include "os/program.h"
#include "os/startup.h"
#include "os/windows/win32.h"
#include "support.h"

static sf_path in_scratch(const char *name) {
    sf_path path;
    sf_format(path.text, sizeof path.text, "%s\\%s", scratch_folder(), name);
    return path;
}

static sfumo_status save(const char *path, const char *text, sfumo_status status) {
    sf_output output;
    SF_TRY(sf_make_folders(sf_folder_of(path).text));
    SF_TRY(sf_output_open(&output, path));
    fputs(text, output.stream);
    return sf_output_close(&output, status);
}

/* The file must also be alone in its folder. */
static void assert_holds(const char *path, const char *text) {
    sf_bytes file;
    sf_heap heap = {0};
    const char **names;
    assert_ok(sf_read_file(path, SF_ANY_SIZE, &file));
    assert_string_equal((char *)file.data, text);
    assert_ok(sf_list_folder(sf_folder_of(path).text, &heap, &names));
    assert_string_equal(names[0], sf_base_name(path));
    assert_string_equal(names[1] ? names[1] : "", "");
    free(file.data), sf_heap_free(&heap);
}

/* ---- Files ---- */

static void a_path_may_be_long_and_in_any_script(void **state) {
    (void)state;
    sf_text name = {0};
    for (int i = 0; i < 40; i++)
        sf_append(&name, "写真 é🙂 %d%c", i, "/\\"[i % 2]);
    sf_append(&name, "猫.txt");
    sf_path path = in_scratch(name.data);
    assert_ok(sf_check_output(path.text, true));
    assert_ok(save(path.text, "a\nb\r\n\x1a", SFUMO_OK));
    assert_holds(path.text, "a\nb\r\n\x1a");
    free(name.data);
}

static void names_follow_windows_rules(void **state) {
    (void)state;
    assert_string_equal(sf_base_name("C:a.png"), "a.png");
    assert_string_equal(sf_base_name("\\\\host\\share/b\\c.png"), "c.png");
    assert_int_equal(sf_compare_paths("out\\É.png", "OUT/é.PNG"), 0);
    assert_true(sf_compare_paths("a.png", "B.png") < 0);
    sf_wide wide;
    assert_true(sf_wide_path("//host/share/a/../b", &wide));
    assert_int_equal(wcscmp(wide.text, L"\\\\?\\UNC\\host\\share\\b"), 0);
    assert_int_equal(sf_stat("NUL").kind, SF_SPECIAL_FILE);
    assert_fails(sf_check_output(in_scratch("a:b.png").text, false), SFUMO_IO_ERROR, "no : in");
    assert_fails(sf_check_output(in_scratch("a?\\b.png").text, true), SFUMO_IO_ERROR, "no ? in");
}

static void a_model_cannot_name_a_file_outside_its_folder(void **state) {
    (void)state;
    char found[PATH_MAX];
    sf_path model = in_scratch("model\\net.onnx");
    assert_ok(save(in_scratch("model\\data\\weights").text, "", SFUMO_OK));
    assert_ok(save(in_scratch("model2\\secret").text, "", SFUMO_OK));
    assert_ok(sf_path_beside(model.text, "data/weights", found));
    assert_int_equal(sf_stat(found).kind, SF_REGULAR_FILE);
    assert_fails(sf_path_beside(model.text, "..\\model2\\secret", found), SFUMO_BAD_DATA,
                 "outside");
}

static void a_file_is_replaced_whole_even_while_it_is_read(void **state) {
    (void)state;
    sf_path path = in_scratch("replaced\\file");
    assert_ok(save(path.text, "old", SFUMO_OK));
    assert_int_equal(save(path.text, "failed", SFUMO_BAD_DATA), SFUMO_BAD_DATA);
    assert_holds(path.text, "old");
    FILE *reader = sf_open_to_read(path.text);
    assert_ok(save(path.text, "new", SFUMO_OK));
    assert_int_equal(fgetc(reader), 'o');
    fclose(reader);
    assert_holds(path.text, "new");

    FILE *viewer = fopen(path.text, "rb"); /* as most programs do, it forbids deletion */
    assert_fails(save(path.text, "newer", SFUMO_OK), SFUMO_IO_ERROR, "another program has it open");
    fclose(viewer);
    assert_holds(path.text, "new");
}

static void offsets_pass_4_gib_and_leave_the_position(void **state) {
    (void)state;
    const uint64_t beyond = UINT64_C(5) << 30;
    char read[8] = "";
    sf_output output;
    assert_ok(sf_output_open(&output, in_scratch("large").text));
    int descriptor = sf_descriptor_of(output.stream);
    assert_true(sf_is_blank_and_seekable(descriptor));
    assert_int_equal(sf_write_descriptor(descriptor, beyond, "end", 3), 0);
    assert_int_equal(sf_read_descriptor(descriptor, beyond + 1, read, sizeof read), 2);
    assert_string_equal(read, "nd");
    assert_int_equal(sf_tell(output.stream), 0);
    assert_int_equal(sf_stat_stream(output.stream).identity.size, beyond + 3);
    sf_output_close(&output, SFUMO_CANCELLED);
}

static void a_stamp_stays_with_its_own_content(void **state) {
    (void)state;
    sf_path path = in_scratch("stamped\\file");
    const sf_stamp stamp = {1, 2};
    sf_stamp_outputs(&stamp);
    assert_ok(save(path.text, "made", SFUMO_OK));
    sf_stamp_outputs(NULL);
    assert_holds(path.text, "made");
    assert_int_equal(sf_is_up_to_date(path.text, &stamp), !sf_cannot_be_stamped(path.text));
    assert_ok(save(path.text, "other", SFUMO_OK));
    assert_false(sf_is_up_to_date(path.text, &stamp));
}

static void a_pipeline_takes_paths_as_windows_spells_them(void **state) {
    (void)state;
    static const char *const quotes[] = {"", "'", "\""};
    sf_path path = in_scratch("$taps\\\\new.txt");
    assert_ok(save(path.text, "1 2\n3 4\n", SFUMO_OK));
    for (int i = 0; i < SF_COUNT(quotes); i++) {
        char pipeline[PATH_MAX];
        sf_format(pipeline, sizeof pipeline, "filter --kernel %s@%s%s", quotes[i], path.text,
                  quotes[i]);
        sfumo_graph_free(graph_of(pipeline));
    }
}

/* ---- Other programs ---- */

static int be_child(char **words) {
    sf_start_program();
    sf_output output;
    if (!strcmp(*words, "write") && !sf_output_open(&output, words[1])) {
        puts("open"), fflush(stdout);
        sf_sleep(60);
    }
    for (; *words; words++)
        printf("<%s>\n", *words);
    fputs("one\r\ntwo", stderr);
    return 3;
}

static void a_child_gets_its_words_as_they_are(void **state) {
    (void)state;
    char text[256] = "";
    sf_child child;
    const char *words[] = {"test_system", "", "a b\\", "\\\\\"猫\" %PATH% & *", "c\\d", NULL};
    assert_ok(sf_start_child(words, SF_PIPE_FROM, &child));
    fread(text, 1, sizeof text - 1, child.pipe);
    assert_string_equal(text, "<>\n<a b\\>\n<\\\\\"猫\" %PATH% & *>\n<c\\d>\n");
    assert_false(sf_end_child(&child, false, text, sizeof text));
    assert_string_equal(text, "one\ntwo");
}

static void a_killed_process_leaves_no_file(void **state) {
    (void)state;
    char text[8];
    sf_child child;
    sf_path path = in_scratch("killed\\file");
    assert_ok(save(path.text, "old", SFUMO_OK));
    assert_ok(sf_start_child((const char *[]){"test_system", "write", path.text, NULL},
                             SF_PIPE_FROM, &child));
    assert_string_equal(fgets(text, sizeof text, child.pipe), "open\n");
    sf_end_child(&child, true, text, sizeof text);
    assert_holds(path.text, "old");
}

static void no_code_comes_from_the_current_folder(void **state) {
    (void)state;
    sf_path self = sf_program_path(), plugin, home = sf_absolute_prefix("");
    sf_format(plugin.text, PATH_MAX, "%s/plugin.dll", sf_folder_of(self.text).text);
    assert_true(CopyFileA(self.text, in_scratch("planted.exe").text, false));
    assert_true(CopyFileA(plugin.text, in_scratch("planted.dll").text, false));
    const char *files[] = {"planted.dll", NULL}, *names[] = {"blur_in_plugin", NULL};
    void *function;
    SetCurrentDirectoryA(scratch_folder());
    bool loads = sf_load_library(files, names, &function);
    sfumo_status runs =
        sf_start_child((const char *[]){"planted", "word", NULL}, SF_NO_PIPE, &(sf_child){0});
    SetCurrentDirectoryA(home.text);
    assert_false(loads);
    assert_fails(runs, SFUMO_IO_ERROR, "No such file");
}

/* ---- Inside a host ---- */

/* Its threads could not be ended while Windows unloads it. */
static void a_library_with_threads_stays_loaded(void **state) {
    (void)state;
    FreeLibrary(LoadLibraryA("plugin.dll"));
    assert_null(GetModuleHandleA("sfumo.dll"));
    HMODULE plugin = LoadLibraryA("plugin.dll");
    sfumo_status (*blur)(sfumo_device **);
    *(FARPROC *)&blur = GetProcAddress(plugin, "blur_in_plugin");
    assert_int_equal(blur(&(sfumo_device *){NULL}), SFUMO_OK);
    assert_true(FreeLibrary(plugin));
    assert_non_null(GetModuleHandleA("sfumo.dll"));
}

static void the_hosts_locale_changes_no_number(void **state) {
    (void)state;
    char ours[8], theirs[8];
    double number = 0;
    assert_non_null(setlocale(LC_ALL, "de-DE"));
    sf_format(ours, sizeof ours, "%.1f", 1.5);
    sf_scan_number(&(const char *){"2.5"}, &number);
    snprintf(theirs, sizeof theirs, "%.1f", 1.5);
    setlocale(LC_ALL, "C");
    assert_string_equal(ours, "1.5");
    assert_string_equal(theirs, "1,5");
    assert_true(number == 2.5);
}

static void text_is_decoded(void **state) {
    (void)state;
    static const struct {
        const char *encoding, *bytes;
        size_t size;
        const char *text;
    } cases[] = {{"UTF-16", "\xff\xfe\x2b\x73", 4, "猫"},
                 {"UTF-16", "\xfe\xff\xd8\x3d\xde\x42", 6, "🙂"},
                 {"WINDOWS-1252", "\x80\xe9", 2, "€é"},
                 {"UTF-16", "\xff\xfe\x2b", 3},
                 {"UTF-16", "\xff\xfe\x3d\xd8", 4}};
    for (int i = 0; i < SF_COUNT(cases); i++) {
        sf_bytes text = {(uint8_t *)strndup(cases[i].bytes, cases[i].size), cases[i].size};
        assert_int_equal(!sf_decode_text(cases[i].encoding, &text), cases[i].text != NULL);
        if (cases[i].text)
            assert_string_equal((char *)text.data, cases[i].text);
        free(text.data);
    }
    assert_true(sf_matches_pattern("NVIDIA T1000 8GB", "*T[0-9][0-9][0-9]*"));
    assert_false(sf_matches_pattern("Tesla T4", "*T[0-9][0-9][0-9]*"));
}

int main(int count, char **words) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_path_may_be_long_and_in_any_script),
        cmocka_unit_test(names_follow_windows_rules),
        cmocka_unit_test(a_model_cannot_name_a_file_outside_its_folder),
        cmocka_unit_test(a_file_is_replaced_whole_even_while_it_is_read),
        cmocka_unit_test(offsets_pass_4_gib_and_leave_the_position),
        cmocka_unit_test(a_stamp_stays_with_its_own_content),
        cmocka_unit_test(a_pipeline_takes_paths_as_windows_spells_them),
        cmocka_unit_test(a_child_gets_its_words_as_they_are),
        cmocka_unit_test(a_killed_process_leaves_no_file),
        cmocka_unit_test(no_code_comes_from_the_current_folder),
        cmocka_unit_test(a_library_with_threads_stays_loaded),
        cmocka_unit_test(the_hosts_locale_changes_no_number),
        cmocka_unit_test(text_is_decoded)};
    return count > 1 ? be_child(words + 1) : cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
