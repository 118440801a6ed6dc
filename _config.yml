title: Learning in Constrained MDPs
author: the cmdp authors
copyright: "2027"
only_build_toc_files: true
exclude_patterns: [".*", "**/.*", _build, benchmarks, cmdp, notebooks, tests]

execute:
  execute_notebooks: force  # book/_ext/site_setup.py runs them side by side
  stderr_output: remove  # book/_ext/kernel_start.py sends it to the terminal

parse:
  myst_enable_extensions: [amsmath, colon_fence, deflist, dollarmath]

bibtex_bibfiles: [book/references.bib, book/later-work.bib]

# The repository's address on GitHub or GitLab turns on the source and launch buttons.
repository:
  url: ""
  branch: main

launch_buttons:
  notebook_interface: jupyterlab
  binderhub_url: https://mybinder.org

latex:
  latex_documents:
    targetname: cmdp-book.tex

sphinx:
  recursive_update: true
  local_extensions:
    site_setup: book/_ext
    typesetting: book/_ext
  extra_extensions:
    - sphinx.ext.autodoc
    - sphinx.ext.napoleon
    - sphinx_proof
    - sphinx_exercise
    - sphinx-mathjax-offline
  config:
    language: en
    autodoc_member_order: bysource
    autodoc_typehints: none
    autodoc_preserve_defaults: true
    napoleon_use_ivar: true
    napoleon_attr_annotations: false
    bibtex_reference_style: author_year
    bibtex_default_style: plain
    nb_render_markdown_format: myst
    nb_code_prompt_show: "Show the code"
    nb_code_prompt_hide: "Hide the code"
    copybutton_prompt_text: '>>> |\.\.\. '
    copybutton_prompt_is_regexp: true
    templates_path: [book/_templates]
    html_static_path: [book/_static]
    html_css_files: [book.css]
    html_js_files: [book.js]
    html_copy_source: false
    html_sidebars:
      "**": [navbar-logo.html, search-button-field.html, editions.html, sbt-sidebar-nav.html]
    html_theme_options:
      navbar_persistent: []
      article_footer_items: [printed.html]
      footer_content_items: [author.html, copyright.html, licence.html]
      home_page_in_toc: true
    mathjax3_config:
      tex:
        packages: {"[-]": [noundefined]}
