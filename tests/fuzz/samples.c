#include "tests/fuzz/samples.h"

#include "tests/fuzz/fuzz.h"

#define BANNER "%%MatrixMarket matrix coordinate "
/* Enough records that the reader goes on to further blocks. */
#define MANY(text) text text text text text text text text text text text text
#define COLUMNS(categories)                                                                        \
    "{\"version\": 1, \"header\": true, \"columns\": [{\"name\": \"i\", \"use\": \"id\"},"         \
    " {\"name\": \"a\", \"use\": \"number\", \"gaps\": true}, {\"name\": \"b\", \"use\": "         \
    "\"blank\"},"                                                                                  \
    " {\"name\": \"c\", \"use\": \"category\", \"categories\": [" categories "]},"                 \
    " {\"name\": \"z\", \"use\": \"ignored\"}, {\"name\": \"y\", \"use\": \"label\"}]}"

const struct fuzz_sample fuzz_samples[] = {
    {"job", "{\"app\": \"pagerank\", \"input\": {\"path\": \"a.mtx.gz\"}, \"init\": \"../old\","
            " \"params\": {\"personalize\": [\"a\", 7], \"damping\": 0.7}, \"units\": 4}"},
    {"job", "{\"app\": \"pagerank\", \"input\": {\"path\": [\"a\", \"-\"], \"header\": true,"
            " \"separator\": \"tab\", \"comment\": [\"#\"], \"missing\": [\"NA\", 0],"
            " \"columns\": {\"source\": \"a\", \"target\": 2, \"weight\": 3}},"
            " \"params\": {\"personalize\": {\"a\": 1.5}}}"},
    {"job", "{\"$schema\": \"s\", \"app\": \"mf\", \"input\": {\"path\": \"a\"}, \"name\": \"n\","
            " \"test\": {\"holdout_every\": 10}, \"params\": {\"rank\": 2, \"l2\": 1e-3}}"},
    {"job", "{\"app\": \"lda\", \"input\": {\"path\": \"a\", \"format\": \"uci\","
            " \"vocabulary_file\": \"v\"}, \"params\": {\"topics\": 3, \"alpha\": 0.1}}"},
    {"job", "{\"app\": \"plugin\", \"input\": {\"path\": \"a\"}, \"output\": \"o\","
            " \"params\": {\"name\": \"labels\", \"own\": [1, {\"x\": null}]}}"},
    {"job", "\xef\xbb\xbf{\"app\": \"mf\", \"input\": {\"path\": \"a\"}}" FUZZ_DIVIDER
            "test.path=b\nparams.rank=8\ninput.columns={\"user\": 1}"},

    {"edges", "\n1 2\n2 3\n3 1\n"},
    {"edges", "u\n# FromNodeId\tToNodeId\n" MANY("10\t2000\n7\t07\n31\t4\n")},
    {"edges", "w\n\xef\xbb\xbfTitle\r\nsource,target,weight\r\n\"a,\"\"b\",c,1.5\r\nc,é,2e3\r\n"},
    {"edges", "ws\nfrom;to;w\nx;y;0,5\ny;z;1.234\nbad\n" FUZZ_DIVIDER "z;x;3\n"},
    {"edges", "w23m\nb|a|c|d\n1|NA|x|1 # remark\n" MANY("p|\"q\nr\"|s|2\nt|u|v|3\n")},
    {"edges", "h1:/\n// note\ra::b\rb::c"},

    {"mtx", "\n" BANNER "pattern general\n% note\n3 3 2\n1 2\n3 1\n"},
    {"mtx", "wu\n" BANNER "real symmetric\n40 40 24\n" MANY("2 1 0.5\n33 33 1e2\n")},
    {"mtx", "rs\n" BANNER "integer general\n2 3 3\n1 3 5\n2 1 -4\n9 9 9\n"},
    {"mtx", "ro\n" BANNER "pattern symmetric\n2 2 1\n2 1\n" FUZZ_DIVIDER BANNER
            "real general\n2 2 1\n1 1 3\n"},

    {"adjacency", "\na b c\nb: a\nc\n"},
    {"adjacency", "um\n# note\n" MANY("1,2,NA,300\n4,\"x y\"\n")},
    {"adjacency", "Hst\nvertex\tneighbours\n1\t2\t3\n\t4\n" FUZZ_DIVIDER "5\t1\n"},

    {"ratings", "\nuser,item,rating\nann,tea,4.5\nbob,tea,-1\n"},
    {"ratings", "\n" MANY("1::20::5::978300760\n2::7::3::978300761\n")},
    {"ratings", "os\nuserId\tmovieId\n1\t2\n3\n" FUZZ_DIVIDER "movieId\tuserId\tscore\n2\t3\t1\n"},
    {"ratings", "56m\nc;b;a\n0,5;\"x;y\";Ann Lee\nNA;z;bob\n"},
    {"ratings", "il\nuser\nann\nbob\n"},
    {"ratings", "oL\nAnn Lee\nAnn Smith\n"},

    {"text", "\nThe cat's hat, the CAT.\n\nÉté İ straße 42 x 日本語\n"},
    {"text", "s\n" MANY("one two-three don’t\r\n") FUZZ_DIVIDER "four five"},

    {"csv", "\nid,text\n1,\"Tea, \"\"green\"\"\nand black\"\n2,coffee\n"},
    {"csv", "89m\na\tb\tc\nx\tNA\t1\n" MANY("y\tsome words\t2\nz\t\"more\"\t3\n")},
    {"csv", "h70s;\n1;red wine\n2\n" FUZZ_DIVIDER "3;white wine\n"},
    {"csv", "\ntitle;body\n" MANY("a;\"b\nc d\"\ne;ff gg\n") FUZZ_DIVIDER "body;title\nhh;i\n"},

    {"uci", "\n2\n3\n3\n1 1 2\n1 3 1\n2 2 5.0\n"},
    {"uci", "s\n# note\n9\n20\n25\n" MANY("1 20 300\n9 1 0\n") FUZZ_DIVIDER "3 3 x\n"},
    {"uci", ",\n1\n2\n1\n1,2,1\n" FUZZ_DIVIDER "1\n4\n1\n1,4,2\n"},

    {"ldac", "\n2 0:1 5:3\n0\n1 2:2\n"},
    {"ldac", "s\n% note\n" MANY("3 1:1 20:2 1:0\n2 7:1\n") FUZZ_DIVIDER "1 9:9"},

    {"libsvm", "p\n+1 1:0.5 3:1\n-1 qid:2 7:1 0:2 # note\n+1\n"},
    {"libsvm", "sek\n" MANY("1 1:1 20:1\n0 5000000000:2\nx\n") FUZZ_DIVIDER "1.0 2:1"},
    {"libsvm", "nx\n0.5 1:1e3\n-2 2:255\n"},

    {"documents", "p\nlabel\ttext\nham\t\"See you\tsoon\nspam\t# Été\r\n"},
    {"documents", "se\n" MANY("1\tone\nno tab\n0\t\n") FUZZ_DIVIDER "1\tlast"},

    {"table", "8p\na,b\nham,\"x, y\"\nspam,z\n"},
    {"table", "p\nid,a,b,label\np,1,red,cat\nq,,\"x,y\",dog\n"},
    {"table", "en\nTitle\n;a;b\n" MANY("0;0,5;1\n1;2;3,5\n") FUZZ_DIVIDER "b;a\n1;2\n"},
    {"table", "Pcm\na\tc\ty\n" MANY("NA\tx\t0\n2\t3.0\t1\n") FUZZ_DIVIDER "5\tz\t1\n"},
    {"table", "vkps\na,b,y\n" MANY(",x,0\n,3,1\n,z,NA\n")},
    {"table", "x\n# a b y\n1 2 0\n3 4 1\n"},
    {"table", "agp\nsep=;\n0;1;2\n1;$5;TRUE\n0;7%;false\n"},
    {"table", "bf\n\"a\",\"b\",\"c\"\n\"1\",1,0,2\n\"2\",3,1,4\n"},

    {"series", "\ntime,a,y\n2026-01-31T18:30:05.25+01:00,,1\n20260131 1831Z,2,NA\n2026-02,3,4\n"},
    {"series", "d\n01/02/26 6:30 PM;0,5\n31.01.2026;2\n" FUZZ_DIVIDER "Sat, 31 Jan 2026;3\n"},
    {"series", "sb\ndate\tb\tc\n" MANY("1\t2\tx\n1e9\t3\ty\nsoon\t4\tz\n")},

    {"schema",
     "{\"version\": 1, \"scale\": 0.5, \"classes\": [\"-1\", \"+1\"], \"indices\": "
     "\"0,2-9\"}" FUZZ_DIVIDER
     "{\"version\": 1, \"scale\": 0.5, \"classes\": [\"1\", \"x\"], \"indices\": \"5-20\"}"},
    {"schema",
     "{\"version\": 1, \"width\": 4, \"indices\": \"1-4\"}" FUZZ_DIVIDER COLUMNS("\"x\"")},
    {"schema", COLUMNS("\"red\", \"blue\"") FUZZ_DIVIDER COLUMNS("\"red\", \"green\"")},
    {0},
};
