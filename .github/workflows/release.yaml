# For the tag v1.2.3, once the tests pass, publishes and signs the image IMAGE_REGISTRY/IMAGE_REPOSITORY:1.2.3 with its
# SBOMs, and the chart IMAGE_REGISTRY/IMAGE_REPOSITORY/charts/nsprobe:1.2.3.
# Needs the repository variables IMAGE_REGISTRY, IMAGE_REPOSITORY and REGISTRY_USERNAME, and the secret REGISTRY_PASSWORD.
# The variable CHART_NAMESPACE, if set, takes the place of IMAGE_REPOSITORY/charts.
name: Release

on:
  push:
    tags: ['v*']

permissions:
  contents: read

env:
  IMAGE_REGISTRY: ${{ vars.IMAGE_REGISTRY }}
  IMAGE_REPOSITORY: ${{ vars.IMAGE_REPOSITORY }}
  CHART_NAMESPACE: ${{ vars.CHART_NAMESPACE }}
  REGISTRY_USERNAME: ${{ vars.REGISTRY_USERNAME }}

jobs:
  # Apart from the rest, so that a mistake shows at once and not after the tests.
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Check the settings and the tag
        run: |
          : "${IMAGE_REGISTRY:?set the repository variable IMAGE_REGISTRY}"
          : "${IMAGE_REPOSITORY:?set the repository variable IMAGE_REPOSITORY}"
          : "${REGISTRY_USERNAME:?set the repository variable REGISTRY_USERNAME}"
          version=$(jq -r .version package.json)
          if [ "$GITHUB_REF_NAME" != "v$version" ]; then
            echo "::error::package.json has version $version, so the tag must be v$version"
            exit 1
          fi

  test:
    needs: check
    uses: ./.github/workflows/ci.yaml

  # Any step here could read the registry's login or sign as this workflow, so none is a third party's action.
  publish:
    needs: test
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    permissions:
      contents: read
      # cosign signs with a certificate for this workflow's identity, so there is no key to keep.
      id-token: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Install the tools
        run: |
          sudo apt-get update
          sudo apt-get install --yes buildah qemu-user-static
          "$CONDA/bin/conda" create --yes --quiet --prefix "$RUNNER_TEMP/tools" --override-channels -c conda-forge \
            cosign=3.0.4 crane=0.21.6 syft=1.44.0 kubernetes-helm=4.2.0
          echo "$RUNNER_TEMP/tools/bin" >>"$GITHUB_PATH"
      - name: Log in to the registry
        env:
          REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          : "${REGISTRY_PASSWORD:?set the secret REGISTRY_PASSWORD}"
          printf %s "$REGISTRY_PASSWORD" | cosign login "$IMAGE_REGISTRY" --username "$REGISTRY_USERNAME" --password-stdin
      - run: scripts/release.sh
