site_name: Sideline
site_description: Train the agents in your game
site_dir: build/site
strict: true
hooks: [scripts/site_sources.py]
plugins: [search, offline]
extra:
  polyfills: [site/iframe-worker.js]  # in place of the one that `offline` would fetch
extra_css: [site/layout.css]
validation: {omitted_files: warn, absolute_links: warn, unrecognized_links: warn, anchors: warn}
not_in_nav: /source/

theme:
  name: material
  font: false
  icon: {logo: material/whistle}
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default, primary: teal}
    - {media: "(prefers-color-scheme: dark)", scheme: slate, primary: teal}

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences: {preserve_tabs: true}  # GDScript that is copied must keep them
  - toc: {permalink: true, toc_depth: 3}

nav:
  - index.md
  - Start:
      - install.md
      - Tutorial: tutorial.md
      - first-steps-unity.md
      - first-steps-python.md
      - words.md
  - Connect your game:
      - godot-addon.md
      - godot_rl_agents: godot.md
      - unity.md
      - unity-package.md
      - python.md
      - your-own-code.md
      - cpp.md
  - Train it:
      - view.md
      - explain.md
      - changing-the-game.md
      - configuration.md
      - algorithms.md
      - curricula.md
      - self-play.md
      - imitation.md
      - experiments.md
      - runs.md
  - Ship it, and run it at scale:
      - deploying.md
      - operations.md
      - scaling.md
  - Move over:
      - coming-from-ml-agents.md
      - rllib.md
  - Reference:
      - commands.md
      - keys.md
      - trainer-files.md
      - protocol.md
      - plain-actor.md
      - performance.md
      - benchmarks.md
      - architecture.md
