/* The settings of the `input` section. */
#include "common/input/source/setting_types.h"
#include "common/input/source/source.h"
#include "common/input/values/amount.h"
#include "common/input/values/date.h"

static const char *const on_error_choices[] = {"fail", "skip", NULL};

static const struct fps_setting columns[] = {
    FPS_SETTING(struct fps_columns, source, column, .help = "the vertex that an edge leaves"),
    FPS_SETTING(struct fps_columns, target, column, .help = "the vertex that an edge enters"),
    FPS_SETTING(struct fps_columns, weight, column, .help = "the weight of an edge"),
    FPS_SETTING(struct fps_columns, user, column, .help = "who gave a rating"),
    FPS_SETTING(struct fps_columns, item, column, .help = "what was rated"),
    FPS_SETTING(struct fps_columns, rating, column,
                .help = "the rating, or the strength of implicit feedback"),
    FPS_SETTING(struct fps_columns, id, column, .help = "the name of a document or record"),
    FPS_SETTING(struct fps_columns, text, column, .help = "the text of a document"),
    FPS_SETTING(struct fps_columns, time, column, .help = "the time of each record of a series"),
    FPS_SETTING(struct fps_columns, label, column,
                .help = "the class or number to predict; the last column by default"),
    FPS_SETTING(struct fps_columns, features, columns,
                .help = "the columns to learn from; all others by default"),
    FPS_SETTING(struct fps_columns, categorical, columns,
                .help = "the columns whose values are names, even if they look like numbers"),
    FPS_SETTING(struct fps_columns, ignore, columns, .help = "the columns to leave out"),
    {0},
};

const struct fps_setting fps_input_settings[] = {
    FPS_SETTING(struct fps_input, path, paths,
                .help = "a file, a folder of parts, a glob, a list of these, or - for stdin"),
    FPS_TEXT(struct fps_input, dataset,
             "in place of path: the name under which federated sites hold their own data"),
    FPS_SETTING(struct fps_input, sites, texts, .help = "the sites to wait for, by worker name"),
    FPS_TEXT(struct fps_input, format, "how the records are written; each app has a default"),
    FPS_SETTING(struct fps_input, header, header,
                .help = "whether every part starts with column names; detected by default"),
    FPS_SETTING(struct fps_input, separator, separator,
                .help = "what stands between fields: tab, space or a mark; detected by default"),
    FPS_SETTING(struct fps_input, comment, comment,
                .help = "the marks that start a comment line; # and % by default, [] for none"),
    FPS_SETTING(struct fps_input, missing, words, .help = "cells that count as empty, such as NA"),
    FPS_SETTING(struct fps_input, decimal, detected, .choices = FPS_DECIMAL_WORDS,
                .help = "the decimal mark of numbers such as 1,234; detected by default"),
    FPS_SETTING(struct fps_input, dates, detected, .choices = FPS_DATE_ORDER_WORDS,
                .help = "the order of dates such as 01/02/2026; detected by default"),
    FPS_SETTING(struct fps_input, on_error, choice, .default_json = "\"fail\"",
                .choices = on_error_choices,
                .help = "whether a bad record stops the job, or is skipped and counted"),
    FPS_SETTING(struct fps_input, vocabulary_file, path,
                .help = "the words of a corpus that gives them as numbers, one on each line"),
    FPS_SETTING(struct fps_input, labels_file, path,
                .help = "the IDX file with the labels of the records"),
    FPS_SETTING(struct fps_input, scale, real, .min = FPS_MIN_SCALE, .max = FPS_MAX_SCALE,
                .help = "multiplies every numeric feature"),
    FPS_SETTING(struct fps_input, classes, words,
                .help = "all classes; found in the data by default"),
    FPS_SETTING(struct fps_input, categories, categories,
                .help = "all values of each categorical column; found in the data by default"),
    FPS_SECTION(struct fps_input, columns, columns,
                "the column of each role, as a name in the header or a number from 1"),
    {0},
};
