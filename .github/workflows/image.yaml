# Pushes IMAGE_REGISTRY/IMAGE_REPOSITORY:1.2.3 for the tag v1.2.3.
# Needs the repository variables IMAGE_REGISTRY, IMAGE_REPOSITORY and REGISTRY_USERNAME, and the secret REGISTRY_PASSWORD.
name: Image

on:
  push:
    tags: ['v*']

permissions:
  contents: read

jobs:
  image:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    env:
      REGISTRY: ${{ vars.IMAGE_REGISTRY }}
      REPOSITORY: ${{ vars.IMAGE_REPOSITORY }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      # The chart asks for the image by its appVersion, so any other tag would never be pulled.
      - name: Check the settings and the tag
        run: |
          : "${REGISTRY:?set the repository variable IMAGE_REGISTRY}"
          : "${REPOSITORY:?set the repository variable IMAGE_REPOSITORY}"
          version=$(jq -r .version package.json)
          if [ "$GITHUB_REF_NAME" != "v$version" ]; then
            echo "::error::package.json has version $version, so the tag must be v$version"
            exit 1
          fi
          echo "VERSION=$version" >>"$GITHUB_ENV"
      - uses: docker/setup-qemu-action@v3
        with:
          platforms: arm64
      - uses: docker/setup-buildx-action@v3
      - uses: docker/login-action@v3
        with:
          registry: ${{ env.REGISTRY }}
          username: ${{ vars.REGISTRY_USERNAME }}
          password: ${{ secrets.REGISTRY_PASSWORD }}
      - uses: docker/build-push-action@v6
        with:
          context: .
          platforms: linux/amd64,linux/arm64
          push: true
          tags: ${{ env.REGISTRY }}/${{ env.REPOSITORY }}:${{ env.VERSION }}
          labels: |
            org.opencontainers.image.revision=${{ github.sha }}
            org.opencontainers.image.version=${{ env.VERSION }}
          sbom: true
