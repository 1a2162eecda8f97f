#!/usr/bin/env bash
# Publishes the version in package.json: the signed image, an attested SBOM for each platform, and the signed chart.
# Needs buildah, cosign 3, crane, syft, helm, git and jq. Run `cosign login` first: they all use that login.
#
#   IMAGE_REGISTRY, IMAGE_REPOSITORY  where the image goes
#   CHART_NAMESPACE                   the chart goes to nsprobe beneath it (default: IMAGE_REPOSITORY/charts)
#   PLATFORMS                         a foreign one needs qemu-user-static (default: linux/amd64,linux/arm64)
#   BUILD_IMAGE, RUNTIME_IMAGE        base images in place of the Dockerfile's
#
# Signing is keyless, and recorded in Sigstore's public log. cosign takes each of its flags from the environment too:
# COSIGN_KEY names a key of your own, and COSIGN_SIGNING_CONFIG other services or none.
set -euo pipefail
cd "$(dirname "$0")/.."

image=${IMAGE_REGISTRY:?}/${IMAGE_REPOSITORY:?}
charts=$IMAGE_REGISTRY/${CHART_NAMESPACE:-$IMAGE_REPOSITORY/charts}
chart=$charts/nsprobe
platforms=${PLATFORMS:-linux/amd64,linux/arm64}
version=$(jq -r .version package.json)
revision=$(git rev-parse HEAD)

fail() {
  echo "release.sh: $1" >&2
  exit 1
}

[ "$chart" != "$image" ] || fail "the chart would replace the image at $image: set another CHART_NAMESPACE"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Only what is in a registry can be signed, so the image goes there under a tag that no chart or manifest asks for.
push_candidate() {
  # A new name each time, since buildah adds to a list that exists.
  local list=localhost/nsprobe-release:${work##*/}
  # With its cache of layers, buildah 1.28 can leave only the last platform in the list.
  buildah build --layers=false --manifest "$list" --platform "$platforms" \
    ${BUILD_IMAGE:+--build-arg "BUILD_IMAGE=$BUILD_IMAGE"} \
    ${RUNTIME_IMAGE:+--build-arg "RUNTIME_IMAGE=$RUNTIME_IMAGE"} \
    --label "org.opencontainers.image.revision=$revision" \
    --label "org.opencontainers.image.version=$version" .
  buildah manifest inspect "$list" |
    jq -e --arg wanted "$platforms" '(.manifests | length) == ($wanted | split(",") | length)' >/dev/null ||
    fail "buildah did not make an image for each of $platforms"
  buildah manifest push --all --rm --digestfile "$work/digest" "$list" "docker://$image:candidate-${revision:0:12}"
}

attest_sboms() {
  local index=$1 digests digest
  digests=$(crane manifest "$image@$index" | jq -er '.manifests[].digest')
  for digest in $digests; do
    # sbom-cataloger reads dist/bundled.cdx.json, which lists the npm packages in the bundle.
    SYFT_CHECK_FOR_APP_UPDATE=false SYFT_FILE_METADATA_SELECTION=none \
      syft scan "registry:$image@$digest" --select-catalogers +sbom-cataloger --output "spdx-json=$work/sbom.json"
    cosign attest --yes --type spdxjson --predicate "$work/sbom.json" "$image@$digest"
    # The version tag and the chart name the index, so that is where people and admission policies look.
    cosign attest --yes --type spdxjson --predicate "$work/sbom.json" "$image@$index"
  done
}

package_chart() {
  local index=$1 manifests
  cp -R deploy/chart "$work/chart"
  sed -i -e '/^image:/,/^[^ ]/{' \
    -e '/^  # No image is published/d' \
    -e "s|^  repository:.*|  repository: '$image'|" \
    -e "s|^  digest:.*|  digest: '$index'|" \
    -e '}' "$work/chart/values.yaml"
  helm package "$work/chart" --version "$version" --app-version "$version" --destination "$work"
  manifests=$(helm template "$work/nsprobe-$version.tgz" --namespace nsprobe --kube-version 1.30.0)
  [[ $manifests == *"$image@$index"* ]] || fail 'the image could not be written into values.yaml'
}

push_chart() {
  local digest
  helm push "$work/nsprobe-$version.tgz" "oci://$charts" 2>&1 | tee "$work/pushed"
  # Asking the registry would sign whatever has the tag by now.
  digest=$(sed -n 's/^Digest: //p' "$work/pushed")
  cosign sign --yes "$chart@${digest:?helm push printed no digest}"
}

push_candidate
index=$(cat "$work/digest")
cosign sign --yes --recursive "$image@$index"
attest_sboms "$index"
package_chart "$index"
crane tag "$image@$index" "$version"
push_chart

echo "Published $image:$version ($index) and oci://$chart:$version"
