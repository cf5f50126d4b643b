version: v2
lint:
  use:
    - STANDARD
  ignore_only:
    # The store's format is versioned by its schema, not by a package name.
    PACKAGE_VERSION_SUFFIX:
      - contextd/storage
breaking:
  use:
    - FILE
