/* Tests the types of a table's columns: codes, dates, sentences and amounts. In days since 1970,
 * 1 January 2024 is 19723, 4 March is 19786, and 3 April is 19816. */
#include "common/input/detect/sample.h"
#include "tests/unit/input/readings.h"

/* A table of one feature and two records, and what it must give. */
#define CELLS(one, other) TABLE, "x\tlabel\n" one "\tp\n" other "\tq\n"
#define NUMBERS(one, other) "p x:" #one " | q x:" #other
#define DAY_FIRST "'dates': 'day-first'"

static const struct reading codes[] = {
    {CELLS("01067", "80331"), "p x=01067:1 | q x=80331:1", .decided = "1 of categories (x)"},
    {CELLS("7", "007"), "p x=7:1 | q x=007:1"},
    {CELLS("\"0042\"", ""), "p x=0042:1 | q x=:1"},
    {CELLS("0", "10"), "p | q x:10"},
    {CELLS("0.5", "05"), NUMBERS(0.5, 5)},
    {CELLS("12A", "7C"), "p x=12A:1 | q x=7C:1"},
    {TABLE, "x,y\n2WD,p\n4WD,q\nAWD,q\n", "p x=2WD:1 | q x=4WD:1 | q x=AWD:1"},
    {CELLS("7F", "12H"), "p x=7F:1 | q x=12H:1"},
    {CELLS("1998 Q2", "1998 Q3"), "p x=1998 Q2:1 | q x=1998 Q3:1"},
    {CELLS("1st", "1st"), "p x=1st:1 | q x=1st:1"},
};
READINGS_TEST(whole_numbers_with_a_leading_zero_are_categories, codes)

static const struct reading dates[] = {
    {CELLS("2024-01-01", "2024-03-04"), NUMBERS(19723, 19786), .decided = "1 of dates (x)"},
    {CELLS("2024-01-01 12:00", "2024-03-04T14:00:00+02:00"), NUMBERS(19723.5, 19786.5)},
    {CELLS("1 Jan 2024", "March 4, 2024"), NUMBERS(19723, 19786)},
    {CELLS("1969-12-30", "NA"), "p x:-2 | q x=:1"},
    {CELLS("04/03/2024", "13/01/2024"), NUMBERS(19786, 19735)},
    {CELLS("04/03/2024", "01/13/2024"), NUMBERS(19816, 19735)},
    {CELLS("04.03.2024", "13.01.2024"), NUMBERS(19786, 19735)},
    {CELLS("04/03/2024", "03/04/2024"), NUMBERS(19786, 19816), DAY_FIRST, "input.dates"},
    {CELLS("4/3/2024", "3/4/2024"), NUMBERS(19816, 19786), "'dates': 'month-first'", "input.dates"},
    {CELLS("24-03-04", "23-01-01"), NUMBERS(19786, 19358), "'dates': 'year-first'", "input.dates"},
    {CELLS("13/01/2024", "01/13/2024"), "!day first in some places"},
    {CELLS("13/01/2024", "01/13/2024"), "!1:3: \"01/13/2024\"", DAY_FIRST},
    {TABLE, "x,y\n2024-01-01,p\n2024-01-02,q\nsoon,p\n", "!1:4: \"soon\" is not a date"},
    {TABLE, "us,uk,y\n01/13/2024,13/01/2024,p\n04/03/2024,04/03/2024,q\n",
     "p uk:19735 us:19735 | q uk:19786 us:19816"},
};
READINGS_TEST(dates_are_days_in_the_order_that_their_column_shows, dates)

#define SIX(text) text text text text text text

static const struct reading sentences[] = {
    {CELLS("Box came late, LATE!", "it came early"),
     "p x=box:1 x=came:1 x=late:1 | q x=came:1 x=early:1 x=it:1", .decided = "1 of text (x)"},
    {TABLE, "x,n,y\nall went well,2,p\nbad,3,q\n,5,q\n",
     "p n:2 x=all:1 x=well:1 x=went:1 | q n:3 x=bad:1 | q n:5"},
    {CELLS("New York", "Los Angeles"), "p x=New York:1 | q x=Los Angeles:1"},
    {CELLS("married-civ-spouse", "never-ever-wed"),
     "p x=married-civ-spouse:1 | q x=never-ever-wed:1"},
    {CELLS("配送很快", "质量很差"), "p x=很快:1 x=送很:1 x=配送:1 | q x=很差:1 x=质量:1 x=量很:1"},
    {TABLE, "x,y\n" SIX("Isle of Man,p\nRio de Janeiro,q\n") "Isle of Man,p\n",
     SIX("p x=Isle of Man:1 | q x=Rio de Janeiro:1 | ") "p x=Isle of Man:1"},
    {CELLS("all went well", "it came early"), "p x=all went well:1 | q x=it came early:1",
     "'columns': {'categorical': 'x'}"},
};
READINGS_TEST(sentences_are_words_unless_they_repeat_as_categories_do, sentences)

static const struct reading amounts[] = {
    {CELLS("1,250", "1,000,000"), NUMBERS(1250, 1e+06), .decided = "1 of numbers"},
    {CELLS("1.250", "2.500,5"), NUMBERS(1250, 2500.5)},
    {CELLS("1'250", "2\u202f500"), NUMBERS(1250, 2500)},
    {CELLS("1,25,000", "750"), NUMBERS(125000, 750)},
    {CELLS("1,250", "0,5"), NUMBERS(1.25, 0.5)},
    {CELLS("1.250", "3"), NUMBERS(1.25, 3)},
    {CELLS("1,5E-03", "\u22122"), NUMBERS(0.0015, -2)},
    {CELLS("1,250", "3"), NUMBERS(1250, 3), "'decimal': 'point'", "input.decimal"},
    {CELLS("1,250", "3"), NUMBERS(1.25, 3), "'decimal': 'comma'", "input.decimal"},
    {CELLS("1.250 €", "3 €"), NUMBERS(1250, 3), "'decimal': 'comma'", "input.decimal"},
    {CELLS("1.250", "3"), NUMBERS(1250, 3), "'decimal': 'comma'"},
    {TABLE, "x;z;y\n1,250;0,5;p\n3;2;q\n", "p x:1.25 z:0.5 | q x:3 z:2"},
    {CELLS("$1,250", "-$3.50"), NUMBERS(1250, -3.5)},
    {CELLS("£40", "(£12.25)"), NUMBERS(40, -12.25)},
    {CELLS("9,75 €", "1.200,00 €"), NUMBERS(9.75, 1200)},
    {CELLS("USD 40", "USD 7.5"), NUMBERS(40, 7.5)},
    {CELLS("12kg", "3.5 KG"), NUMBERS(12, 3.5)},
    {CELLS("1 year", "10 years"), NUMBERS(1, 10)},
    {CELLS("850 sq ft", "1200 sq ft"), NUMBERS(850, 1200)},
    {CELLS("21.5°C", "-3°C"), NUMBERS(21.5, -3)},
    {CELLS("12%", "-2,5 %"), NUMBERS(0.12, -0.025)},
    {TABLE, "x,y\n5 km,p\n0,q\n7 km,q\n", "p x:5 | q | q x:7"},
    {WEIGHTED, "from,to,weight\na,b,$1.50\nb,c,\"$2,000\"\n", "a>b:1.5 b>c:2000"},
    {RATINGS, "ann;tea;80%\nbo;tea;35%\n", "ann>tea:0.8 bo>tea:0.35"},

    {CELLS("12 kg", "300 g"), "!1:3: \"300 g\" is not in the unit \"kg\""},
    {CELLS("12 kg", "300 g"), "p x=12 kg:1 | q x=300 g:1", "'columns': {'categorical': 'x'}",
     "input.columns.categorical"},
    {TABLE, "x,y\n5%,p\n7%,q\n0.4,q\n", "!1:4: \"0.4\" is not in the unit \"%\""},
    {TABLE, "x,y\n5,p\n7,q\n9 kg,q\n", "!1:4: \"9 kg\" is not a number"},
    {WEIGHTED, "a,b,5 km\nb,c,7 km\nc,a,3 mi\n", "!1:3: \"3 mi\" is not in the unit \"km\""},
    {CELLS("2.5-", "3"), NUMBERS(-2.5, 3)},
    {CELLS("$66/month", "$9/month"), NUMBERS(66, 9)},
    {CELLS("12.5 l/100km", "7 l/100km"), NUMBERS(12.5, 7)},
    {CELLS("3:30", "1:15 PM"), NUMBERS(3.5, 13.25)},
    {CELLS("2h 30m", "1h 5m"), "p x=2h 30m:1 | q x=1h 5m:1", "'columns': {'categorical': 'x'}",
     "input.columns.categorical"},
    {TABLE, "x,y\nFree,p\nFree,p\nFree,q\n$1.50,q\n$2.25,q\n", "!\"Free\" is not a number"},
    {TABLE, "x;y\n2.311;p\n850;q\n1.250;q\n", "p x:2311 | q x:850 | q x:1250", "'decimal': 'comma'",
     "input.decimal"},
    {WEIGHTED, "1;2;1.250,5\n2;3;0,5\n", "1>2:1250.5 2>3:0.5"},
};
READINGS_TEST(amounts_are_read_or_refused_and_never_become_categories, amounts)

static const struct reading gaps[] = {
    {TABLE, "x,y\nNA,p\nN/A,q\nNaN,p\nnull,q\nNone,p\n?,q\n4,p\n",
     "p x=:1 | q x=:1 | p x=:1 | q x=:1 | p x=:1 | q x=:1 | p x:4"},
    {CELLS("4", "."), "p x:4 | q x=:1"},
    {CELLS("$4", "n/a"), "p x:4 | q x=:1"},
    {CELLS("EU", "NA"), "p x=EU:1 | q x=NA:1"},
    {TABLE, "x,y\n4,p\n6,q\nunsure,q\n", "p x:4 | q x:6 | q x=:1", "'missing': 'unsure'",
     "input.missing"},
    {TABLE, "x,y\n4,None\n6,Mild\n", "None x:4 | Mild x:6"},
    {TABLE, "x,y\n4,1\n6,None\n", "!is a missing label"},
};
READINGS_TEST(a_missing_marker_is_a_gap_among_numbers_and_a_value_among_words, gaps)

/* Alone, each of these test files would get another type or notation. */
static const struct reading kept[] = {
    {CELLS("01067", "80331"), "p x=01067:1 | q x=80331:1 | test q x=80331:1",
     .test = "x,label\n80331,q\n"},
    {CELLS("7", "9"), NUMBERS(7, 9) " | test q x:8", .test = "x,label\n08,q\n"},
    {CELLS("13/01/2024", "01/01/2024"), NUMBERS(19735, 19723) " | test q x:19786",
     .test = "x,label\n04/03/2024,q\n"},
    {CELLS("01/13/2024", "01/01/2024"), NUMBERS(19735, 19723) " | test q x:19816",
     .test = "x,label\n04/03/2024,q\n"},
    {CELLS("0,5", "2"), NUMBERS(0.5, 2) " | test q x:1.25", .test = "x;label\n1,250;q\n"},
    {CELLS("1,000.5", "2"), NUMBERS(1000.5, 2) " | test q x:1250", .test = "x;label\n1,250;q\n"},
    {CELLS("it was bad", "it was ok"),
     "p x=bad:1 x=it:1 x=was:1 | q x=it:1 x=ok:1 x=was:1 | test p x=bad:1",
     .test = "x,label\nBad!,p\n"},
    {CELLS("5 kg", "7 kg"), "!the unit \"lb\" here, but \"kg\"", .test = "x,label\n9 lb,q\n"},
    {CELLS("2024-01-01", "2024-03-04"), "!input.dates", .test = "x,label\n04/03/2024,q\n"},
};
READINGS_TEST(test_records_are_read_with_the_types_of_training, kept)

/* The cell that fills the sample, the two that follow it, and the features of each. */
static const struct {
    const char *early, *late[2];
    const char *expected[3], *decided;
} late_types[] = {
    {"80331", {"01067", "1067"}, {"x=80331:1", "x=01067:1", "x=1067:1"}, "1 of categories (x)"},
    {"8", {"05", "2.5"}, {"x:8", "x:5", "x:2.5"}, "columns: 2 of numbers"},
    {"12A", {"7B", "3C"}, {"x=12A:1", "x=7B:1", "x=3C:1"}, "1 of categories (x)"},
    {"", {"2.5", "40"}, {"x=:1", "x:2.5", "x:40"}, "columns: 2 of numbers"},
    {"NA", {"2.5", "40"}, {"x=:1", "x:2.5", "x:40"}, "columns: 2 of numbers"},
    {"", {"red", "blue"}, {"x=:1", "x=red:1", "x=blue:1"}, "1 of categories (x)"},
    {"",
     {"it was so", "so it is"},
     {"", "x=it:1 x=so:1 x=was:1", "x=is:1 x=it:1 x=so:1"},
     "1 of text (x)"},
    {"", {"12", "012"}, {"x=:1", "x=12:1", "x=012:1"}, "1 of categories (x)"},
    {"", {"$5", "$1,200"}, {"x=:1", "x:5", "x:1200"}, "columns: 2 of numbers"},
    {"", {"04/03/2024", "13/01/2024"}, {"x=:1", "x:19786", "x:19735"}, "1 of dates (x)"},
    {"04/03/2024", {"01/13/2024", ""}, {"x:19816", "x:19735", "x=:1"}, "1 of dates (x)"},
    {"1,250", {"0,5", "3"}, {"x:1.25", "x:0.5", "x:3"}, "columns: 2 of numbers"},
    {"1,250", {"2,000.5", "3"}, {"x:1250", "x:2000.5", "x:3"}, "columns: 2 of numbers"},
};

START_TEST(a_few_recurring_values_such_as_3_plus_are_categories)
{
    const char *text = test_format("x,y\n%s", repeat("0,p\n1,q\n2,p\n3+,q\n", 6));
    struct outcome outcome = reading_try(&(struct reading){TABLE, text});
    ck_assert_pstr_eq(outcome.error, NULL);
    assert_contains(outcome.records, "p x=2:1 | q x=3+:1");
}
END_TEST

/* In odd iterations the late cells are in a second part. */
START_TEST(a_type_that_only_late_records_show_holds_for_the_early_ones)
{
    const unsigned count = FPS_TYPE_RECORDS + 100;
    const char *const *late = late_types[_i / 2].late, *const *cells = late_types[_i / 2].expected;
    struct outcome outcome = reading_try(&(struct reading){
        TABLE, test_format("n\tx\ty\n%s%s7\t%s\tq\n7\t%s\tq\n",
                           repeat(test_format("7\t%s\tp\n", late_types[_i / 2].early), count),
                           _i % 2 ? NEXT_FILE "n\tx\ty\n" : "", late[0], late[1])});
    ck_assert_pstr_eq(outcome.error, NULL);
    ck_assert_uint_eq(outcome.read, count + 2);
    const char *early =
        repeat(test_format("p n:7%s%s | ", *cells[0] != '\0' ? " " : "", cells[0]), count);
    ck_assert_msg(g_str_has_prefix(outcome.records, early), "read as %.60s", outcome.records);
    ck_assert_str_eq(outcome.records + strlen(early),
                     test_format("q n:7 %s | q n:7 %s", cells[1], cells[2]));
    assert_contains(outcome.decisions, late_types[_i / 2].decided);
    ck_assert_ptr_null(strstr(strstr(outcome.decisions, "columns:") + 1, "columns:"));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("column types");
    TCase *tcase = test_case(suite, "types");
    add_readings(tcase, whole_numbers_with_a_leading_zero_are_categories, codes);
    add_readings(tcase, dates_are_days_in_the_order_that_their_column_shows, dates);
    add_readings(tcase, sentences_are_words_unless_they_repeat_as_categories_do, sentences);
    tcase_add_test(tcase, a_few_recurring_values_such_as_3_plus_are_categories);
    add_readings(tcase, amounts_are_read_or_refused_and_never_become_categories, amounts);
    add_readings(tcase, a_missing_marker_is_a_gap_among_numbers_and_a_value_among_words, gaps);
    add_readings(tcase, test_records_are_read_with_the_types_of_training, kept);
    tcase_add_loop_test(tcase, a_type_that_only_late_records_show_holds_for_the_early_ones, 0,
                        2 * G_N_ELEMENTS(late_types));
    return suite;
}
