/* Tests that columns never get their roles against the header or the values. */
#include "tests/unit/input/readings.h"

#define ARCS "40>52 40>67 52>67 67>40"
#define WEIGHTS "40>52:2 40>67:0.5 52>67:3 67>40:1"
#define STARS "31>205:4 31>870:2.5 46>205:5 58>311:1"
#define CLICKS "31>205:1 31>870:1 46>205:1 58>311:1"
#define PETS "cat kg:4 | dog kg:20 | cat kg:3 | dog kg:9"
#define ENDS(source, target) "'columns': {'source': " #source ", 'target': " #target "}"

static const struct reading row_ids[] = {
    {EDGES, "0,40,52\n1,52,67\n2,67,40\n3,40,67\n", ARCS, .decided = "source in column 2"},
    {EDGES, "1 40 52\n2 52 67\n3 67 40\n4 40 67\n", ARCS},
    {EDGES, "nr,a,b\n1,40,52\n2,52,67\n3,67,40\n4,40,67\n", ARCS},
    {EDGES, "id,a,b\n907,40,52\n12,52,67\n455,67,40\n88,40,67\n", ARCS},
    {EDGES, "link_id,a,b\ne9,40,52\ne2,52,67\ne5,67,40\ne8,40,67\n", ARCS},
    {EDGES, "0,ann,bo\n1,bo,cy\n2,cy,ann\n", "bo>cy cy>ann ann>bo"},
    {WEIGHTED, "1,40,52,2\n2,52,67,3\n3,67,40,1\n4,40,67,0.5\n", WEIGHTS},
    {RATINGS, "0,31,205,4\n1,31,870,2.5\n2,46,205,5\n3,58,311,1\n", STARS},
    {RATINGS, "1\t31\t205\t4\n2\t31\t870\t2.5\n3\t46\t205\t5\n4\t58\t311\t1\n", STARS},
    {RATINGS, "id,who,what,mark\n77,31,205,4\n12,31,870,2.5\n90,46,205,5\n8,58,311,1\n", STARS},
    {TABLE, "0,4,cat\n1,20,dog\n2,3,cat\n3,9,dog\n", "cat 2:4 | dog 2:20 | cat 2:3 | dog 2:9"},
    {TABLE, "nr,kg,pet\n1,4,cat\n2,20,dog\n3,3,cat\n4,9,dog\n", PETS, .decided = "1 ignored (nr)"},
    {TABLE, "kg,nr,pet\n4,0,cat\n20,1,dog\n3,2,cat\n9,3,dog\n", PETS},
    {TABLE, "chip_id,kg,pet\n71,4,cat\n15,20,dog\n93,3,cat\n40,9,dog\n", PETS,
     .decided = "id in column 1 (\"chip_id\")"},
    {TABLE, "kg,pet,OwnerId\n4,cat,k7\n20,dog,b2\n3,cat,x1\n9,dog,m5\n", PETS},
    {RATINGS, "rating_id,user_id,film,stars\n1,31,205,4\n2,31,870,2.5\n3,46,205,5\n4,58,311,1\n",
     STARS},
    {TABLE, "ownerid,userid,pet\n4,71,cat\n20,15,dog\n", "cat ownerid:4 | dog ownerid:20"},
};
READINGS_TEST(a_row_counter_or_a_distinct_id_among_spare_columns_has_no_role, row_ids)

static const struct reading other_ids[] = {
    {EDGES, "1,7\n2,7\n3,9\n4,1\n", "1>7 2>7 3>9 4>1"},
    {EDGES, "0 1 1\n1 2 1\n2 3 1\n3 0 1\n", "0>1 1>2 2>3 3>0"},
    {EDGES, "2,40,9\n3,52,8\n4,67,9\n", "2>40 3>52 4>67"},
    {EDGES, "1,40,9\n2,52,8\n4,67,9\n", "1>40 2>52 4>67"},
    {WEIGHTED, "1,7,2\n2,7,5\n3,9,4\n", "1>7:2 2>7:5 3>9:4"},
    {RATINGS, "1,205,4\n2,870,3\n3,205,5\n", "1>205:4 2>870:3 3>205:5"},
    {EDGES, "id,parent\n2,1\n3,1\n4,2\n", "2>1 3>1 4>2"},
    {EDGES, "id,parent,depth\n1,0,1\n2,1,2\n3,1,2\n", "1>0 2>1 3>1"},
    {EDGES, "id,name,parent_id\n1,tools,0\n2,saws,1\n3,drills,1\n", "1>0 2>1 3>1"},
    {EDGES, "id,salary,manager\n5,900,9\n6,700,5\n7,750,5\n", "5>9 6>5 7>5"},
    {TABLE, "day,pet\n1,cat\n2,dog\n3,cat\n", "cat day:1 | dog day:2 | cat day:3"},
    {TABLE, "n,kg,pet\n2,4,cat\n3,20,dog\n4,3,cat\n",
     "cat kg:4 n:2 | dog kg:20 n:3 | cat kg:3 n:4"},
    {TABLE, "vet_id,kg,pet\n7,4,cat\n7,20,dog\n", "cat kg:4 vet_id:7 | dog kg:20 vet_id:7"},
    {EDGES, "id,parent\n1,\n2,1.0\n3,NULL\n4,2.0\n", "2>1 4>2"},
    {EDGES, "1 0 9\n2 1 8\n3 1 7\n4 2 9\n5 3 6\n", "1>0 2>1 3>1 4>2 5>3", ENDS(1, 2),
     "input.columns"},
    {TABLE, "kg,paid,pet\n4,71,cat\n20,15,dog\n", "cat kg:4 paid:71 | dog kg:20 paid:15"},
    {TABLE, "vet_id,kg,pet\n7,4,cat\n8,20,dog\n" NEXT_FILE "kg,vet_id,pet\n3,8,cat\n9,7,dog\n",
     "cat kg:4 vet_id:7 | dog kg:20 vet_id:8 | cat kg:3 vet_id:8 | dog kg:9 vet_id:7"},
    {EDGES, "0 1 5\n1 2 3\n2 3 1\n3 0 2\n", "0>1 1>2 2>3 3>0", ENDS(1, 2), "input.columns"},
    {EDGES, "1 50 1\n2 70 1\n3 60 1\n", "1>50 2>70 3>60", ENDS(1, 2), "input.columns"},
    {EDGES, "% asym\n1 50 60\n2 70 50\n3 60 70\n", "1>50 2>70 3>60"},
    {EDGES, "1 0 1650000300\n2 1 1650000400\n3 1 1650000900\n", "1>0 2>1 3>1"},
};
READINGS_TEST(ids_that_are_needed_or_do_not_count_rows_keep_their_role, other_ids)

static const struct reading told[] = {
    {EDGES, "0,40,52\n1,52,67\n2,67,40\n", "0>40 1>52 2>67", ENDS(1, 2)},
    {EDGES, "source,target\n40,52\n52,67\n", "52>40 67>52", ENDS(2, 1)},
    {EDGES, "id,parent\n2,1\n3,1\n", "1>2 1>3", "'columns': {'source': 'parent', 'target': 'id'}"},
    {WEIGHTED, "from,to,time\n1,2,30\n2,3,45\n", "1>2:30 2>3:45", "'columns': {'weight': 'time'}"},
    {RATINGS, "0,31,205,4\n1,31,870,2\n2,46,205,5\n", "0>31:4 1>31:2 2>46:5",
     "'columns': {'user': 1, 'item': 2, 'rating': 4}"},
    {RATINGS, "user,item,rating,fun\n1,7,4,2\n2,8,3,5\n", "1>7:2 2>8:5",
     "'columns': {'rating': 'fun'}"},
    {TABLE, "nr,kg,pet\n1,4,cat\n2,20,dog\n3,3,cat\n",
     "cat kg:4 nr:1 | dog kg:20 nr:2 | cat kg:3 nr:3", "'columns': {'features': ['nr', 'kg']}"},
    {TABLE, "id,kg,pet\n8,4,cat\n5,20,dog\n", "cat id=8:1 kg:4 | dog id=5:1 kg:20",
     "'columns': {'categorical': 'id'}"},
    {TABLE, "pet,label\ncat,4\ndog,20\n", "cat label:4 | dog label:20",
     "'columns': {'label': 'pet'}"},
};
READINGS_TEST(input_columns_always_wins, told)

static const struct reading unknown_names[] = {
    {EDGES, "caller,callee,minutes\n40,52,1.5\n52,67,9.25\n67,40,3\n40,67,8\n", ARCS},
    {EDGES, "bank,payer,payee\n2019,40,52\n2019,52,67\n2020,67,40\n2021,40,67\n", ARCS, ENDS(2, 3),
     "input.columns"},
    {EDGES, "sender,receiver,source\n40,52,web\n52,67,ios\n67,40,web\n40,67,web\n", ARCS},
    {EDGES, "node1,node2,target\n40,52,1\n52,67,0\n67,40,0\n40,67,1\n", ARCS},
    {EDGES, "source,receiver,origin\n40,52,1\n52,67,0\n67,40,0\n40,67,1\n", ARCS},
    {EDGES, "caller,callee,start,end\n40,52,1,3\n52,67,3,4\n67,40,4,8\n40,67,8,9\n", ARCS},
    {EDGES, "cost,here,there\n1.5,40,52\n2.5,52,67\n0.5,67,40\n4.5,40,67\n", ARCS},
    {EDGES, "YEAR,DEST_PORT,ORIGIN_PORT\n2019,52,40\n2019,67,52\n2020,40,67\n2021,67,40\n", ARCS},
    {EDGES, "a,b,c\n40,52,67\n52,67,40\n67,40,52\n40,67,52\n", ARCS, ENDS(1, 2), "input.columns"},
    {WEIGHTED, "a,b,km,toll\n40,52,9,2\n52,67,8,3\n67,40,7,1\n40,67,9,0.5\n", WEIGHTS,
     "'columns': {'weight': 'toll'}", "input.columns.weight"},
    {RATINGS, "shop,who,what,mark\n7,31,205,4\n7,31,870,2.5\n9,46,205,5\n9,58,311,1\n", STARS,
     "'columns': {'user': 'who', 'item': 'what', 'rating': 'mark'}", "input.columns"},
    {RATINGS, "2.5,31,870\n4,31,205\n4,46,311\n2.5,58,412\n",
     "31>870:2.5 31>205:4 46>311:4 58>412:2.5", "'columns': {'user': 2, 'item': 3, 'rating': 1}",
     "input.columns"},
    {TABLE, "pet,kg,seen\ncat,4,2024-01-01\ndog,20,2024-01-02\n",
     "cat kg:4 seen:19723 | dog kg:20 seen:19724", "'columns': {'label': 'pet'}",
     "input.columns.label"},
    {TABLE, "glad,what a day\nsad,it is not my day\n",
     "glad 2=day:1 2=what:1 | sad 2=day:1 2=is:1 2=it:1 2=my:1 2=not:1"},
    {EDGES, "ann\tknows\tbo\nbo\tknows\tcy\ncy\tlikes\tann\n", "bo>cy cy>ann ann>bo"},
    {EDGES, "2001,ann,bo\n2001,bo,cy\n2002,cy,ann\n", "bo>cy cy>ann ann>bo"},
    {EDGES, "140 40 52\n140 52 67\n160 67 40\n180 40 67\n", ARCS, ENDS(2, 3), "input.columns"},
    {EDGES, "ann buys tea\nbo buys jam\n", "bo>jam ann>tea", ENDS(1, 3), "input.columns"},
    {EDGES, "67 1 2\n52 1 1\n40 2 2\n", "40>2 52>1 67>1"},
    {EDGES, "40 52 40\n40 67 40\n", "40>52 40>67"},
    {EDGES, "userId,movieId,rating\n1,1,4\n2,1,5\n", "userId:1>movieId:1 userId:2>movieId:1"},
    {TABLE, "pet,kg\ncat,4\ndog,\n", "cat kg:4 | dog kg=:1", "'columns': {'label': 'pet'}",
     "input.columns.label"},
    {TABLE, "kg,pet,Unnamed: 2\n4,cat,\n20,dog,\n",
     "cat Unnamed: 2=:1 kg:4 | dog Unnamed: 2=:1 kg:20"},
};
READINGS_TEST(unknown_names_with_spare_columns_are_read_or_ask_for_a_setting, unknown_names)

static const struct reading ragged[] = {
    {EDGES, "1 2 3\n2 3\n3 1 2 4\n4 1\n", "1>2 1>3 2>3 3>1 3>2 3>4 4>1", "'format': 'adjacency'",
     "input.format to \"adjacency\""},
    {EDGES, "ann,bo\nbo,cy,di\ncy,di\n", "bo>cy bo>di cy>di ann>bo", "'format': 'adjacency'",
     "input.format to \"adjacency\""},
    {EDGES, "ann bo\nbo cy twice\ncy di\n", "bo>cy cy>di ann>bo", ENDS(1, 2),
     "input.columns as numbers"},
    {EDGES, "(1, 2)\n(2, 3)\n", "(1>2) (2>3)", "'separator': ','", "the lines are in brackets"},
    {EDGES, "[1, 2]\n[2, 3]\n", "!the lines are in brackets"},
    {EDGES, "(a),b\n(c),b\n", "(a)>b (c)>b"},
    {IMPLICIT, "ann,tea\nbo,jam,tea,egg\ncy,egg\n", "!1:2: "},
    {RATINGS, "ann tea 4\nbo green tea 3\ncy jam 5\n", "!1:2: "},
    {RATINGS, "31,205,4\n31,870\n46,205,5\n", "!1:2: "},
    {TABLE, "kg,cm,pet\n4,30,cat\n20,dog\n3,25,cat\n", "!1:3: \"20,dog\" has 2 fields"},
    {EDGES, "a,\"b,c\"\nb,c\nc,a\n", "a>b,c b>c c>a", "'separator': ','", "input.separator"},
    {EDGES, "a: b\nb: c\n", "a>b b>c", "'format': 'adjacency'", "input.format to \"adjacency\""},
};
READINGS_TEST(ragged_lines_are_never_cut_to_fit, ragged)

#define MATRIX "!looks like a matrix"

static const struct reading matrices[] = {
    {EDGES, "0 1 1 0\n1 0 0 1\n1 0 0 0\n0 1 1 0\n", MATRIX},
    {WEIGHTED, "0,2.5,7\n2.5,0,4\n7,4,0\n", MATRIX},
    {EDGES, ",0,1,2\n0,0,1,1\n1,1,0,0\n2,0,1,0\n", MATRIX},
    {RATINGS, "who,tea,jam,egg,ham\nann,5,,3,1\nbo,,4,,2\ncy,1,2,,\ndi,,,5,4\ned,3,3,1,\n", MATRIX},
    {RATINGS, "5 0 3 1 0\n0 4 0 2 2\n5 0 0 0 1\n0 4 5 4 0\n3 3 1 0 0\n1 0 0 2 5\n", MATRIX},
    {IMPLICIT, "user,tea,jam,egg,ham\n11,1,0,0,1\n12,0,1,0,0\n15,1,1,0,0\n17,0,0,1,1\n20,1,0,1,0\n",
     "!input.columns"},
    {WEIGHTED, "0,2,7\n2,0,4\n7,4,0\n", "0>2:7 2>0:4 7>4:0", ENDS(1, 2), "set input.columns"},
    {WEIGHTED, "1,2,7\n2,3,4\n7,1,5\n", "1>2:7 2>3:4 7>1:5"},
    {RATINGS, "1,1,5,2\n1,2,3,2\n2,1,4,1\n2,3,1,1\n3,2,2,2\n", "1>1:5 1>2:3 2>1:4 2>3:1 3>2:2"},
    {EDGES, "town;Ulm;Gap\nUlm;0;610\nGap;610;0\n", "!input.columns"},
    {EDGES, ",ann,bo,cy\nann,0,1,1\nbo,1,0,0\ncy,0,1,0\n", MATRIX},
    {RATINGS, "user,tea,jam\nann,5,3\nbo,4,4\ncy,1,2\ndi,2,5\ned,3,1\n", MATRIX},
};
READINGS_TEST(a_matrix_or_a_pivot_table_is_not_taken_for_a_list, matrices)

#define UNIX_TIMES "31,205,1650000300\n31,870,1650090000\n46,205,1651200000\n58,311,1652000007\n"

static const struct reading times[] = {
    {IMPLICIT, UNIX_TIMES, CLICKS},
    {IMPLICIT, "31 205 1650000300000\n46 205 1651200000000\n", "31>205:1 46>205:1"},
    {IMPLICIT, "31,205,2022-04-15\n46,205,2022-04-29\n", "31>205:1 46>205:1"},
    {IMPLICIT, "who,what,ts\n31,205,17\n46,205,29\n", "31>205:1 46>205:1"},
    {RATINGS, UNIX_TIMES, "!input.columns.rating"},
    {RATINGS, "user,item,timestamp\n" UNIX_TIMES, "!rating"},
    {RATINGS, "31,205,2022-04-15,4\n46,205,2022-04-29,5\n", "31>205:4 46>205:5"},
    {RATINGS, "2022-04-15 08:00,31,205,4\n2022-04-29 09:30,46,205,5\n", "31>205:4 46>205:5"},
    {RATINGS, "31,205,1650000300,4\n46,205,1651200000,5\n", "31>205:4 46>205:5",
     "'columns': {'user': 1, 'item': 2, 'rating': 4}", "input.columns"},
    {RATINGS, "who,what,time,mark\n31,205,17,4\n46,205,29,5\n", "31>205:4 46>205:5"},
    {WEIGHTED, UNIX_TIMES, "!input.columns.weight"},
    {WEIGHTED, "from,to,time\n1,2,30\n2,3,45\n", "!weight"},
    {WEIGHTED, "1 2 3 1650000300\n2 3 0.5 1650090000\n", "1>2:3 2>3:0.5"},
    {EDGES, "2022-04-15,40,52\n2022-04-16,52,67\n", "40>52 52>67"},
    {EDGES, "1650000300,40,52\n1650000400,52,67\n1650000900,67,40\n1650001000,40,67\n", ARCS,
     ENDS(2, 3), "input.columns"},
    {IMPLICIT, "31,205,881250949\n46,205,891717742\n", "31>205:1 46>205:1"},
    {IMPLICIT, "31,205,20240104\n46,205,20231230\n", "31>205:1 46>205:1"},
    {EDGES, "a,b,start_year,end_year\n40,52,1990,1995\n52,67,1995,1999\n", "40>52 52>67"},
};
READINGS_TEST(a_time_is_never_an_id_a_weight_or_a_rating, times)

static const struct reading missing_ids[] = {
    {EDGES, "1,2.0\n2,NaN\n2,3.0\n3,1.0\n", "1>2 2>3 3>1", "'on_error': 'skip'", "input.on_error"},
    {RATINGS, "31,205,4\n46,205,5\nNA,205,1\n", "31>205:4 46>205:5", "'on_error': 'skip'",
     "input.on_error"},
    {EDGES, "EU,NA\nNA,SA\n", "EU>NA NA>SA"},
    {EDGES, "1,2\n2,3\n3,4\n4,5\n5,oops\n", "1>2 2>3 3>4 4>5 5>oops",
     .decided = "such as \"oops\""},
};
READINGS_TEST(a_missing_marker_among_numbered_ids_is_no_id, missing_ids)

START_TEST(a_counter_that_starts_again_is_not_taken_for_row_numbers)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (unsigned row = 0; row < 2400; row++)
        g_string_append_printf(text, "%u %u %u 7\n", row % 1200, 50 + row / 1200, 1 + row % 5);
    reading_check(&(struct reading){RATINGS, text->str, "!1:1201: column 1 was taken for row"});
}
END_TEST

/* Each shop comes once in the sample, and again on the second day. */
START_TEST(a_column_whose_cells_repeat_only_later_is_a_feature)
{
    g_autoptr(GString) text = g_string_new(_i ? "shop_id,kg,pet\n" : "shop,kg,pet\n");
    for (unsigned row = 0; row < 3000; row++)
        g_string_append_printf(text, "s%u,%u,%s\n", row % 1500, row % 7, row % 2 ? "cat" : "dog");
    struct outcome outcome = reading_try(&(struct reading){TABLE, text->str});
    ck_assert_pstr_eq(outcome.error, NULL);
    assert_contains(outcome.decisions, "1 of categories (shop");
    g_string_truncate(text, (size_t)(strstr(text->str + 100, "\ns0,") + 1 - text->str));
    outcome = reading_try(&(struct reading){TABLE, text->str});
    assert_contains(_i ? outcome.decisions : outcome.error,
                    _i ? "id in column 1" : "a different word");
}
END_TEST

/* The file is longer than the sample that shows its roles. It counts from 1 in odd iterations. */
START_TEST(a_counter_is_left_out_of_a_long_file)
{
    g_autoptr(GString) counted = g_string_new(NULL);
    g_autoptr(GString) plain = g_string_new(NULL);
    struct fps_random random = fps_random_stream(1, 0, 0);
    enum reader reader = (const enum reader[]){EDGES, WEIGHTED, RATINGS}[_i / 2];
    for (int row = 0; row < 1500; row++) {
        int one = (int)fps_random_below(&random, 300), other = (int)fps_random_below(&random, 300);
        const char *line = test_format(reader == EDGES ? "%d,%d\n" : "%d,%d,%d\n", one, other,
                                       1 + (one + other) % 5);
        g_string_append(plain, line);
        g_string_append_printf(counted, "%d,%s", row + _i % 2, line);
    }
    struct outcome expected = reading_try(&(struct reading){reader, plain->str});
    struct outcome outcome = reading_try(&(struct reading){reader, counted->str});
    ck_assert_pstr_eq(outcome.error, NULL);
    ck_assert(expected.read == 1500 && strcmp(outcome.records, expected.records) == 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("roles");
    TCase *tcase = test_case(suite, "roles");
    add_readings(tcase, a_row_counter_or_a_distinct_id_among_spare_columns_has_no_role, row_ids);
    add_readings(tcase, ids_that_are_needed_or_do_not_count_rows_keep_their_role, other_ids);
    add_readings(tcase, input_columns_always_wins, told);
    add_readings(tcase, unknown_names_with_spare_columns_are_read_or_ask_for_a_setting,
                 unknown_names);
    add_readings(tcase, ragged_lines_are_never_cut_to_fit, ragged);
    add_readings(tcase, a_matrix_or_a_pivot_table_is_not_taken_for_a_list, matrices);
    add_readings(tcase, a_time_is_never_an_id_a_weight_or_a_rating, times);
    tcase_add_test(tcase, a_counter_that_starts_again_is_not_taken_for_row_numbers);
    add_readings(tcase, a_missing_marker_among_numbered_ids_is_no_id, missing_ids);
    tcase_add_loop_test(tcase, a_column_whose_cells_repeat_only_later_is_a_feature, 0, 2);
    tcase_add_loop_test(tcase, a_counter_is_left_out_of_a_long_file, 0, 6);
    return suite;
}
