# One non-recursive build. Each top folder lists its files in a module.am.

AM_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir) $(DEPS_CFLAGS) $(ARCHIVE_CFLAGS) $(MSGPACK_CFLAGS) \
	$(SECCOMP_CFLAGS) $(SQLITE_CFLAGS) $(SYSTEMD_CFLAGS) $(ZSTD_CFLAGS) $(CHECK_CFLAGS)
# Contraction would let the compiler fuse a multiply and an add in one copy of a
# kernel and not in another, and models are compared bit for bit.
# Objects also go into libflexps and the plug-ins, which are shared.
# Nothing reads errno or floating-point flags after arithmetic, so loops with roots and comparisons
# may become vector code.
AM_CFLAGS = -std=c11 -pthread -ffp-contract=off -fno-math-errno -fno-trapping-math -fopenmp-simd \
	-fPIC -fno-semantic-interposition $(WARNINGS)
AM_LDFLAGS = -Wl,--as-needed

bin_PROGRAMS =
check_PROGRAMS =
EXTRA_PROGRAMS =
noinst_LIBRARIES =
check_LIBRARIES =
TESTS =
EXTRA_DIST =
CLEANFILES =
DISTCLEANFILES = install_dirs.h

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
include apps/plugin/module.am
include proto/library/module.am
include python/module.am
include server/module.am
include worker/module.am
include ctl/module.am
include conf/module.am
include tests/module.am
