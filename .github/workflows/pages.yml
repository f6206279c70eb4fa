name: Publish the book

on:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read
  pages: read

concurrency:
  group: pages

jobs:
  build:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
      - id: site
        uses: actions/configure-pages@v5
      - run: make pdf
        env:
          BOOK_SITE_URL: ${{ steps.site.outputs.base_url }}
          BOOK_REPOSITORY_URL: ${{ github.server_url }}/${{ github.repository }}
          BOOK_REPOSITORY_BRANCH: ${{ github.ref_name }}
      - uses: actions/upload-pages-artifact@v4
        with:
          path: _build/html

  deploy:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - id: deployment
        uses: actions/deploy-pages@v4
