AC_PREREQ([2.71])
AC_INIT([flexps], [0.1.0])
AC_CONFIG_SRCDIR([apps/app.h])
AC_CONFIG_AUX_DIR([.aux])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([foreign subdir-objects -Wall tar-ustar])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_PROG_LN_S
AC_PROG_RANLIB
AM_PROG_AR
AC_SUBST([AR_FLAGS], [cr])
AC_SUBST([ARFLAGS], [cr])
AC_SYS_LARGEFILE
AC_C_BIGENDIAN([AC_MSG_ERROR([rows are stored and sent little-endian; this machine is not])])

PKG_PROG_PKG_CONFIG
PKG_CHECK_MODULES([DEPS], [glib-2.0 >= 2.74 jansson libsodium])
PKG_CHECK_MODULES([ARCHIVE], [libarchive])
PKG_CHECK_MODULES([SQLITE], [sqlite3 >= 3.38])
PKG_CHECK_MODULES([SYSTEMD], [libsystemd])
PKG_CHECK_MODULES([ZSTD], [libzstd])
PKG_CHECK_MODULES([MSGPACK], [msgpack-c], [], [PKG_CHECK_MODULES([MSGPACK], [msgpack])])
PKG_CHECK_MODULES([CHECK], [check], [have_check=yes], [have_check=no])
AM_CONDITIONAL([HAVE_CHECK], [test "$have_check" = yes])
AC_SEARCH_LIBS([nng_version], [nng], [], [AC_MSG_ERROR([nng is missing (libnng-dev)])])
dnl Version 3 has dropped this name, and changed calls that we use.
AC_CHECK_DECL([MBEDTLS_ERR_SSL_NO_USABLE_CIPHERSUITE], [],
    [AC_MSG_ERROR([mbedTLS 2.28 is missing (libmbedtls-dev)])], [[#include <mbedtls/ssl.h>]])
AC_SEARCH_LIBS([mbedtls_pk_init], [mbedcrypto])
AC_SEARCH_LIBS([mbedtls_x509_crt_init], [mbedx509])
AC_SEARCH_LIBS([mbedtls_ssl_init], [mbedtls])
AC_SEARCH_LIBS([csv_parse], [csv], [], [AC_MSG_ERROR([libcsv is missing (libcsv-dev)])])
AC_SEARCH_LIBS([sqrt], [m])
AC_SEARCH_LIBS([dlopen], [dl])
dnl Workers load OpenBLAS when a job needs it, so nothing links it.
AC_CHECK_LIB([openblas], [spotrf_], [:], [AC_MSG_ERROR([OpenBLAS is missing (libopenblas-dev)])])

AC_ARG_ENABLE([werror],
    [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])
WARNINGS="-Wall -Wextra -Wshadow -Wconversion -Wformat=2 -Wundef -Wvla -Wwrite-strings"
WARNINGS="$WARNINGS -Wstrict-prototypes -Wmissing-prototypes"
AS_IF([test "$enable_werror" = yes], [WARNINGS="$WARNINGS -Werror"])
AC_SUBST([WARNINGS])

AC_ARG_WITH([systemdsystemunitdir],
    [AS_HELP_STRING([--with-systemdsystemunitdir=DIR],
        [where to install systemd units @<:@PREFIX/lib/systemd/system@:>@])],
    [], [with_systemdsystemunitdir='${prefix}/lib/systemd/system'])
AC_SUBST([systemdsystemunitdir], [$with_systemdsystemunitdir])

dnl The binding is pure Python, so building needs no interpreter. If there is one that looks for
dnl packages under the prefix, that is where it goes.
AC_ARG_WITH([pythondir],
    [AS_HELP_STRING([--with-pythondir=DIR], [where to install the Python package])],
    [], [
    AC_PATH_PROG([PYTHON], [python3], [false], [/usr/bin$PATH_SEPARATOR$PATH])
    with_pythondir=`$PYTHON -c 'import site, sys
print(next(d for d in site.getsitepackages() if d.startswith(sys.argv@<:@1@:>@ + "/lib/")))' \
        "$(test "$prefix" = NONE && echo "$ac_default_prefix" || echo "$prefix")" 2>/dev/null` ||
        with_pythondir='${prefix}/lib/python3/dist-packages'])
AC_SUBST([pythondir], [$with_pythondir])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
