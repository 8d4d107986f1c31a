/* Tests what JSON Lines can hold and a table cannot: nesting, null, and keys that come and go. The
 * texts here have ' for ". */
#include "common/input/detect/sample.h"
#include "tests/unit/input/readings.h"

#define CAT "{'kg': 4, 'y': 'cat'}\n"
#define DOG "{'kg': 20, 'y': 'dog'}\n"
#define PETS "cat kg:4 | dog kg:20"
#define NOT_AN_OBJECT "is not one JSON object"

static const char *as_json(const char *text)
{
    return text != NULL ? g_strdelimit((char *)test_format("%s", text), "'", '"') : NULL;
}

static void check_json(struct reading reading)
{
    reading.text = as_json(reading.text);
    reading.test = as_json(reading.test);
    reading_check(&reading);
}

static const struct reading objects[] = {
    {TABLE, CAT "{'y': 'dog', 'kg': 2e1}", PETS},
    {TABLE, "\ufeff{'kg':4,'y':'cat'}\r\n\r\n  {'kg': '20', 'y': 'dog'}\r\n", PETS},
    {TABLE, CAT "{'kg': null, 'y': 'dog'}\n{'y': 'dog'}\n", "cat kg:4 | dog kg=:1 | dog kg=:1"},
    {TABLE, "{'kg': 4, 'label': 'cat'}\n{'kg': 20, 'label': 'dog', 'cm': 55}\n",
     "cat cm=:1 kg:4 | dog cm:55 kg:20"},
    {TABLE, "{'pet': {'kg': 4, 'fur': {'hue': 'red'}}, 'y': 'cat'}\n{'pet': {}, 'y': 'dog'}\n",
     "cat pet.fur.hue=red:1 pet.kg:4 | dog pet.fur.hue=:1 pet.kg=:1"},
    {TABLE, "{'at': [1.5, 7], 'y': 'cat'}\n{'at': [2], 'y': 'dog'}\n",
     "cat at.0:1.5 at.1:7 | dog at.0:2 at.1=:1"},
    {TABLE, "{'tags': ['old', 'shy', 'fat'], 'y': 'cat'}\n{'tags': ['shy'], 'y': 'dog'}\n",
     "cat tags=fat:1 tags=old:1 tags=shy:1 | dog tags=shy:1"},
    {TABLE, "{'tame': true, 'y': false}\n{'tame': false, 'y': true}\n",
     "false tame=true:1 | true tame=false:1"},
    {TABLE, "{'x': 'caf\\u00e9,\\'1\\'', 'y': 0}\n{'x': '#2', 'y': 1}\n",
     "0 x=café,\"1\":1 | 1 x=#2:1"},
    {TABLE, "{'zip': '01067', 'on': '2024-01-01', 'y': 0}\n{'zip': 80331, 'on': null, 'y': 1}\n",
     "0 on:19723 zip=01067:1 | 1 on=:1 zip=80331:1"},
    {TABLE, "{'a': {'b': 'cat'}, 'kg': 4}\n{'a': {'b': 'dog'}, 'kg': 20}\n", PETS,
     "'columns': {'label': 'a.b'}"},
    {TABLE, CAT NEXT_FILE "y,kg\ndog,20\n", PETS},
    {TABLE, "kg,y\n4,cat\n20,dog\n", PETS " | test dog kg:9",
     .test = "{'y': 'dog', 'vet': 'Li', 'kg': 9}\n"},
    {EDGES, "{'target': 5, 'source': 4}\n{'source': '5', 'target': 6.0}\n", "4>5 5>6"},
    {EDGES, "{'from': 9007199254740993, 'to': 0.1}\n", "9007199254740993>0.1"},
    {EDGES, "{'source': 4, 'target': 5, 'type': 'Undirected'}\n", "4>5 5>4"},
    {WEIGHTED, "{'a': {'id': 4}, 'b': {'id': 5}, 'data': {'km': 0.5}}\n", "4>5:0.5",
     "'columns': {'source': 'a.id', 'target': 'b.id', 'weight': 'data.km'}"},
    {RATINGS, "{'stars': 4, 'item_id': 'tea', 'note': 'so, so', 'user_id': 'ann'}\n", "ann>tea:4"},
    {RATINGS, "{'user': {'id': 31}, 'item': {'id': 205}, 'rating': 4.5}\n", "31>205:4.5"},
    {TABLE, "{'a': 1, 'b': ' cat ', 'c': 2, 'd': 3}\n{'a': 4, 'b': 'dog', 'c': 5, 'd': 6}\n",
     "cat a:1 c:2 d:3 | dog a:4 c:5 d:6", "'columns': {'label': 'b'}", "input.columns.label"},
    {TABLE, CAT "{'kg': NaN, 'y': 'NaN dog'}\n", "cat kg:4 | NaN dog kg=:1"},
    {TABLE, "{'kg': 4, 'pet': 'cat'}\n{'kg': 20, 'cm': 55, 'pet': 'dog'}\n",
     "cat cm=:1 kg:4 | dog cm:55 kg:20"},
    {EDGES, "{'from': 'a', 'to': ['a', 'b']}\n{'from': 'b', 'to': ['a']}\n", "!\"to\" is a list"},
    {EDGES, "{'source': 1, 'targets': [2]}\n{'source': 2, 'targets': [1, 3]}\n", "1>2 2>1",
     "'columns': {'target': 'targets.0'}", "\"targets\" is a list"},
    {EDGES, "{'edge': [4, 5]}\n{'edge': [5, 6]}\n", "4>5 5>6"},
    {EDGES, "{'id': 1, 'links': [2, 3]}\n", "!not read from JSON Lines", "'format': 'adjacency'"},
    {IMPLICIT, "{'user': 1, 'items': ['tea', 'jam']}\n", "!\"items\" is a list"},
    {TABLE, "{'kg': 4, 'label': [1, 0]}\n{'kg': 20, 'label': [0, 1]}\n", "!\"label\" is a list"},
    {TABLE, CAT "{'KG': 20, 'Y': 'dog'}\n", PETS},
    {TABLE, "{'at': {'kg': 4}, 'pet': 'cat'}\n{'at': {'kg': 20, 'cm': 55}, 'pet': 'dog'}\n",
     "cat at.cm=:1 at.kg:4 | dog at.cm:55 at.kg:20"},
    {EDGES,
     "{'from': 0.00001, 'to': 18446744073709551615}\n{'to': 0.00001, 'from': "
     "18446744073709551615}\n",
     "0.00001>18446744073709551615 18446744073709551615>0.00001"},
    {EDGES, "{}\n{'from': 4, 'to': 5}\n", "4>5", "'on_error': 'skip'", "has no source"},
};

START_TEST(each_key_is_a_column)
{
    check_json(objects[_i]);
}
END_TEST

static const char *const values[] = {"2.50",
                                     "3.0",
                                     "100",
                                     "100.00",
                                     "-7",
                                     "0",
                                     "0.0",
                                     "1e2",
                                     "true",
                                     "false",
                                     "null",
                                     "''",
                                     "'a b'",
                                     "' a'",
                                     "'a\\u0062'",
                                     "007",
                                     "1.",
                                     "-",
                                     "tru",
                                     "nul",
                                     "'a",
                                     "12345678901234567890",
                                     "0.00001",
                                     "-0",
                                     "1e",
                                     "1E+2",
                                     "1-2",
                                     "1.5.5",
                                     "0.10000000000000001",
                                     "1000000000000000.0"};

/* A space before a colon takes a line off the fast path. */
START_TEST(the_fast_path_gives_what_jansson_gives)
{
    struct outcome outcomes[2];
    for (size_t i = 0; i < 2; i++)
        outcomes[i] = reading_try(&(struct reading){
            TABLE,
            as_json(test_format("{'x':'z','y':0}\n{'x'%s:%s,'y':1}\n", i ? " " : "", values[_i]))});
    ck_assert_int_eq(outcomes[0].error != NULL, outcomes[1].error != NULL);
    ck_assert_pstr_eq(outcomes[0].records, outcomes[1].records);
}
END_TEST

static const struct reading mistakes[] = {
    {TABLE, CAT "{'kg': 9, 'y': 'do\n" DOG, PETS, "'on_error': 'skip'", NOT_AN_OBJECT,
     .decided = "\n1 bad record skipped\n"},
    {TABLE, CAT "\n[9, 'dog']\n" DOG, "!1:3: "},
    {TABLE, CAT "{'kg': 9, 'kg': 8, 'y': 'dog'}\n", "!" NOT_AN_OBJECT},
    {TABLE, CAT "{'kg': 9, 'y': 'dog'} {'kg': 8, 'y': 'dog'}\n", "!" NOT_AN_OBJECT},
    {TABLE, CAT "{'kg': 9 8, 'y': 'dog'}\n", "!" NOT_AN_OBJECT},
    {TABLE, CAT "{'kg': 1-2, 'y': 'dog'}\n", "!" NOT_AN_OBJECT},
    {TABLE, CAT "{'kg': 1.5.5, 'y': 'dog'}\n", "!" NOT_AN_OBJECT},
    {TABLE, "{'kg': 4, 'cm': 30, 'y': 'cat'}\n{'KG': 9, 'kg': 8, 'y': 'dog'}\n",
     "!names the same column"},
    {TABLE, CAT DOG "{'kg': 9, 'y': null}\n", "!1:3: "},
    {TABLE, CAT DOG "{'kg': 'big', 'y': 'dog'}\n", "!1:3: \"big\" is not a number"},
    {TABLE, CAT DOG, "!input.separator: does not apply", "'separator': ','"},
    {TABLE, CAT DOG, "!input.header: does not apply", "'header': false"},
    {EDGES, "{'from': 4, 'to': 5}\n{'from': 5}\n", "!has no target"},
    {EDGES, "[{'from': 4, 'to': 5},\n{'from': 5, 'to': 6}]\n", "!not JSON Lines",
     "'format': 'jsonl'"},
    {EDGES, "{\n'from': 4,\n'to': 5\n}\n", "!not JSON Lines", "'format': 'jsonl'"},
    {RATINGS, "{'user': 1, 'item': 7, 'rating': 4}\n{'user': 2, 'item': 7, 'rating': null}\n",
     "!has no rating"},
};

START_TEST(a_bad_line_is_refused_or_counted)
{
    check_json(mistakes[_i]);
}
END_TEST

static struct outcome read_with_late_key(const char *first, const char *value, const char *input)
{
    const char *text = test_format("%s%s{'kg': 20, 'cm': %s, 'y': 'dog'}\n", first,
                                   repeat(CAT, FPS_TYPE_RECORDS), value);
    return reading_try(&(struct reading){TABLE, as_json(text), .input = input});
}

static void assert_last_record(struct outcome outcome, const char *record)
{
    ck_assert_pstr_eq(outcome.error, NULL);
    ck_assert_str_eq(strrchr(outcome.records, '|') + 2, record);
}

START_TEST(a_learner_refuses_a_late_key_with_advice_that_works)
{
    const char *error = read_with_late_key("", "55", NULL).error;
    ck_assert_ptr_nonnull(error);
    assert_contains(error, "1:1001: \"cm\" is a key that the first records lack");
    assert_contains(error, "add it to the first as null");
    assert_last_record(read_with_late_key("{'kg': 4, 'cm': null, 'y': 'cat'}\n", "55", NULL),
                       "dog cm:55 kg:20");
    assert_contains(error, "input.columns.features");
    assert_last_record(read_with_late_key("", "55", "'columns': {'features': 'kg'}"), "dog kg:20");
    assert_last_record(read_with_late_key("", "null", NULL), "dog kg:20");
}
END_TEST

START_TEST(a_late_key_does_not_matter_to_a_graph)
{
    const char *early = repeat("{'from': 4, 'to': 5}\n", FPS_TYPE_RECORDS);
    check_json((struct reading){EDGES, test_format("%s{'km': 9, 'from': 5, 'to': 6}\n", early),
                                test_format("%s5>6", repeat("4>5 ", FPS_TYPE_RECORDS))});
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("json lines");
    TCase *tcase = test_case(suite, "json");
    add_readings(tcase, each_key_is_a_column, objects);
    tcase_add_loop_test(tcase, the_fast_path_gives_what_jansson_gives, 0, G_N_ELEMENTS(values));
    add_readings(tcase, a_bad_line_is_refused_or_counted, mistakes);
    tcase_add_test(tcase, a_learner_refuses_a_late_key_with_advice_that_works);
    tcase_add_test(tcase, a_late_key_does_not_matter_to_a_graph);
    return suite;
}
