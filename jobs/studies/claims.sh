#!/usr/bin/env bash
# Trains and scores each arm of docs/papers.md: claims.sh HELD_OUT_PHOTOS HELD_OUT_PAINTINGS
# It can be stopped and started again.
set -euo pipefail
here=$(dirname "$0")
decoders=()

arm() {
  stylegrid run "$here/$2.yaml" --output "out/studies/$1" "${@:3}"
  decoders+=("out/studies/$1/decoder.safetensors")
}

reconstruction=(--method cwft --set loss.style=reconstruction --set loss.content_weight=0)

arm cwft_covariance choi_losses
arm cwft_covariance_seed_1 choi_losses --set seed=1
arm adain_covariance choi_losses --method adain
arm adain_deviation choi_losses --method adain --set loss.style=mean_deviation
arm wct choi_losses "${reconstruction[@]}"
arm styles_10 choi_losses --set max_styles=10
arm styles_100 choi_losses --set max_styles=100

arm projection huang_ablation
arm projection_skips huang_ablation --set skips=features
arm projection_kl huang_ablation --set loss.kl_weight=0.05
arm projection_skips_kl huang_ablation --set skips=features --set loss.kl_weight=0.05
arm adain huang_ablation --method adain
arm wct_relu4_1 huang_ablation "${reconstruction[@]}" --set layer=relu4_1

stylegrid eval "${decoders[@]}" --content "$1" --style "$2" --size 160
