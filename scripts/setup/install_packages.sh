#!/usr/bin/env bash
# Installs the missing Debian or Ubuntu packages of the named groups:
# build, test, package, deployment, fuzz, python, lint, arm.
set -euo pipefail

if ! command -v apt-get >/dev/null; then
  echo "This system has no apt-get: install the equivalents of the packages in $0 yourself."
  exit 0
fi

# Debian 12's default Boost is 1.74.
boost=libboost-dev
if grep -qx VERSION_CODENAME=bookworm /etc/os-release; then boost=libboost1.81-dev; fi

# A bar separates packages that serve equally; the first is the one to install.
wanted=()
for group in "$@"; do
  case $group in
    build)
      wanted+=(ca-certificates cmake g++ make ninja-build pkgconf "$boost" libcli11-dev libedit-dev libfmt-dev libpcre2-dev
        libspdlog-dev libssl-dev libutf8proc-dev libxxhash-dev nlohmann-json3-dev python3-pip
        libexif-dev libgif-dev libjpeg-dev libkissfft-dev libpng-dev libsndfile1-dev libsoxr-dev libvorbis-dev libwebp-dev
        glslc libvulkan-dev libvulkan-volk-dev libjs-highlight.js libjs-katex libjs-marked libjs-pdf node-dompurify
        "libcurl4-openssl-dev|libcurl4-gnutls-dev")
      ;;
    test)
      wanted+=(ccache libbenchmark-dev libgmock-dev libgtest-dev librapidcheck-dev libsimde-dev mesa-vulkan-drivers
        vulkan-validationlayers)
      ;;
    package) wanted+=(dpkg-dev file patchelf) ;;
    deployment) wanted+=(chromium) ;;
    fuzz) wanted+=(clang libclang-rt-dev) ;;
    python) wanted+=(ca-certificates python3-venv) ;;
    arm) wanted+=(g++-aarch64-linux-gnu googletest qemu-user) ;;
    lint) wanted+=(clang-tidy clang-tools shellcheck) ;;
    *)
      echo "$0: unknown group $group" >&2
      exit 2
      ;;
  esac
done

missing=()
for choice in "${wanted[@]}"; do
  IFS='|' read -ra names <<<"$choice"
  states=$(dpkg-query --show --showformat='[${db:Status-Status}]' "${names[@]}" 2>/dev/null || true)
  if [[ $states != *"[installed]"* ]]; then missing+=("${names[0]}"); fi
done
if ((${#missing[@]} == 0)); then exit 0; fi

apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120)
if ((EUID != 0)); then
  if ! command -v sudo >/dev/null; then
    echo "There is no sudo here. As root, run: apt-get update && apt-get install ${missing[*]}" >&2
    exit 1
  fi
  apt=(sudo "${apt[@]}")
fi

echo "Installing ${missing[*]}"
# Standard input may hold the user's prompt. One stale third-party source should not stop the installation.
"${apt[@]}" update </dev/null || echo "Going on with the package lists that could be read."
"${apt[@]}" install --yes --no-install-recommends "${missing[@]}" </dev/null
