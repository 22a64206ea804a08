# What `cmake --install` and `cpack -G DEB` deliver.
include(GNUInstallDirs)

# The binary writes these from its own command definitions.
add_custom_command(
  OUTPUT pgreshard.1.gz pgreshard.bash _pgreshard pgreshard.fish
  COMMAND pgreshard manual > pgreshard.1
  COMMAND gzip --force --best --no-name pgreshard.1
  COMMAND pgreshard completions bash > pgreshard.bash
  COMMAND pgreshard completions zsh > _pgreshard
  COMMAND pgreshard completions fish > pgreshard.fish
  DEPENDS pgreshard)
add_custom_target(shell_support ALL DEPENDS pgreshard.1.gz)

set(made ${CMAKE_CURRENT_BINARY_DIR})
set(share ${CMAKE_INSTALL_DATADIR})
install(TARGETS pgreshard)

# Debian's C++ runtime is older than the compiler's, so the program brings its own.
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libstdc++.so
                OUTPUT_VARIABLE runtime OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
file(REAL_PATH ${runtime} runtime)
install(FILES ${runtime} DESTINATION lib/pgreshard RENAME libstdc++.so.6)
set_target_properties(pgreshard PROPERTIES INSTALL_RPATH $ORIGIN/../lib/pgreshard)

install(FILES ${made}/pgreshard.1.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${made}/pgreshard.bash DESTINATION ${share}/bash-completion/completions
        RENAME pgreshard)
install(FILES ${made}/_pgreshard DESTINATION ${share}/zsh/vendor-completions)
install(FILES ${made}/pgreshard.fish DESTINATION ${share}/fish/vendor_completions.d)
install(DIRECTORY systemd/ DESTINATION lib/systemd/system)
install(DIRECTORY ../examples/schedulers/ DESTINATION lib/systemd/system
        FILES_MATCHING PATTERN "pgreshard-verify.*")
install(FILES sysusers.conf DESTINATION lib/sysusers.d RENAME pgreshard.conf)
install(DIRECTORY ../docs ../examples DESTINATION ${CMAKE_INSTALL_DOCDIR} PATTERN __pycache__ EXCLUDE)
install(DIRECTORY kubernetes DESTINATION ${CMAKE_INSTALL_DOCDIR}/packaging)
install(FILES alerts.yaml DESTINATION ${CMAKE_INSTALL_DOCDIR}/packaging)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The pgreshard developers" CACHE STRING "The package's maintainer")
set(CPACK_PACKAGE_DESCRIPTION
    "Copies a tenant's rows to another database while the application keeps writing,
verifies the copy, and hands the tenant over in one short pause.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION database)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# `install` gives an empty shard its schema with pg_dump and pg_restore.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "postgresql-client (>= 15)")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS pgbouncer)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_SOURCE_DIR}/debian/postinst
                                       ${CMAKE_CURRENT_SOURCE_DIR}/debian/prerm)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
