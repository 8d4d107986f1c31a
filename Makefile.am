# One non-recursive build. Each folder lists its own files in a module.am.

AM_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir) $(DEPS_CFLAGS) $(ARCHIVE_CFLAGS) $(MSGPACK_CFLAGS) \
	$(SQLITE_CFLAGS) $(SYSTEMD_CFLAGS) $(ZSTD_CFLAGS) $(CHECK_CFLAGS) -DSYSCONFDIR='"$(sysconfdir)"'
# Contraction would let the compiler fuse a multiply and an add in one copy of a
# kernel and not in another, and models are compared bit for bit.
# Objects also go into libflexps and the plug-ins, which are shared.
AM_CFLAGS = -std=c11 -pthread -ffp-contract=off -fPIC -fno-semantic-interposition $(WARNINGS)
AM_LDFLAGS = -Wl,--as-needed

bin_PROGRAMS =
check_PROGRAMS =
EXTRA_PROGRAMS =
noinst_LIBRARIES =
check_LIBRARIES =
TESTS =
EXTRA_DIST =
CLEANFILES =

# Link order follows the direction of includes.
COMMON_LIBS = common/libinput.a common/libcommon.a $(ARCHIVE_LIBS) $(DEPS_LIBS)
APP_LIBS = apps/libapps.a $(COMMON_LIBS)
ENGINE_LIBS = proto/libproto.a $(MSGPACK_LIBS) $(APP_LIBS)

# For pkg-config files.
FILL_IN_FOLDERS = sed -e 's|@prefix[@]|$(prefix)|' -e 's|@includedir[@]|$(includedir)|' \
	-e 's|@libdir[@]|$(libdir)|' -e 's|@plugindir[@]|$(plugindir)|' \
	-e 's|@pythondir[@]|$(pythondir)|' -e 's|@VERSION[@]|$(VERSION)|'

include common/module.am
include common/input/module.am
include proto/module.am
include apps/module.am
include apps/pipeline/module.am
include apps/pagerank/module.am
include apps/mf/module.am
include apps/lda/module.am
include apps/plugin/module.am
include apps/tabular/module.am
include apps/tabular/generate.am
include apps/gradient/module.am
include apps/gradient/model.am
include apps/forecast/module.am
include proto/library/module.am
include server/module.am
include worker/module.am
include ctl/module.am
include ctl/report/module.am
include ctl/stream/module.am
include conf/module.am
include tests/module.am
