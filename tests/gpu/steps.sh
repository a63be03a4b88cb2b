# shellcheck shell=bash disable=SC2034,SC2154
# The steps of cluster/gpu-check. docs/gpu-check.md describes them.

attention=
fixtures=$root/tests/fixtures/models
fixture_models=(--model "$fixtures/llama-gqa:label=gqa" --model "$fixtures/llama-odd:label=odd"
    --model "$fixtures/mistral-window:label=window")

# Of log-probabilities. On the fixtures, rounding the operands of exact arithmetic uses up half of the last two.
declare -A tolerances=([float32]=0.001 [float16]=0.04 [bfloat16]=0.4)
# New random weights give gentler attention than the fixtures', so rounding moves them less.
shapes_tolerance=0.1

# sized FULL SMALL
sized() {
    if ((small)); then echo "$2"; else echo "$1"; fi
}

step_conformance() {
    local kernels dtype
    for kernels in "${halves[@]/%/ flash}" "${halves[@]/%/ eager}" "float32 eager"; do
        check "conformance $kernels" "the reference" \
            ours 60 "$build/gpu_conformance" "${kernels% *}" "${kernels#* }" "$(sized 24 1)"
    done
    for dtype in "${halves[@]}"; do
        check "conformance $dtype backward" "autograd" ours 60 "$build/gpu_conformance" "$dtype" backward 1
    done
}

# needs_hopper ROW...: on any other card, skips these rows and fails.
needs_hopper() {
    local name
    ((!is_hopper)) || return 0
    for name; do
        row "$name" "needs a Hopper card" "" SKIP
    done
    return 1
}

# sanitize TOOL KERNELS ROUNDS [SKIPPED_CHECK...]
sanitize() {
    local verdict=ok summary
    ours 45 "$sanitizer" --tool "$1" --error-exitcode 1 --report-api-errors no --print-limit 20 \
        "$build/gpu_conformance" "$half" "${@:2}" || verdict=FAIL
    summary=$(grep -ao '[A-Z]* SUMMARY: .*' "$work/output" | head -n 1)
    if grep -aq 'Device not supported' "$work/output"; then
        verdict=SKIP said="compute-sanitizer does not support this device"
    elif [[ $verdict == ok || $summary == *': '[1-9]* ]]; then
        said=${summary:-$said}
    fi
    row "sanitizer $1 $2" "$said" "no errors" $verdict
}

step_sanitizer() {
    local sanitizer
    if ! sanitizer=$(find_sanitizer); then
        row sanitizer "compute-sanitizer was not found" "no errors" SKIP
        return
    fi
    sanitize memcheck flash 3
    sanitize memcheck backward 1
    ! needs_hopper "sanitizer memcheck hopper" || sanitize memcheck hopper 2
    # The matrix products are cuBLASLt's kernels, which racecheck is slow on and we could not mend.
    sanitize racecheck flash 2 linear
    sanitize racecheck backward 1
}

# Adds to `text` from `deck`. Keys of one token have norms that tie, so a short prompt repeats no character.
draw_text() {
    local at count
    for ((count = $1; count; count--)); do
        deck=${deck:-$(printf %s {a..z} {A..Z} {0..9} ' !#$%&()*+,-./:;<=>?@[]^_{|}~')}
        at=$((RANDOM % ${#deck}))
        text+=${deck:at:1} deck=${deck:0:at}${deck:at+1}
    done
}

# write_jobs LENGTH...: the jobs a and b have a prompt of each length, in characters, and no shared prefix. Each
# prompt of a starts like its twin in b, and the job `both` has them all.
write_jobs() {
    local length side text deck story rest
    mkdir -p "$folder"/{a,b,both}
    RANDOM=7
    for length; do
        text='' deck=''
        draw_text $((length * 3 / 4))
        story=$text rest=$deck
        for side in a b; do
            text=$story deck=$rest
            draw_text $((length / 4 - RANDOM % 8))
            printf '{"id": "%s", "context": "%s", "question": "%s", "answers": "mill"}\n' \
                "$side$length" "${text:0:-9}" "${text: -9}" |
                tee -a "$folder/$side/rows.jsonl" >>"$folder/both/rows.jsonl"
        done
    done
    for side in a b both; do
        cp "$root/tests/gpu/sweep.yaml" "$folder/$side/"
    done
}

# job NAME JOB FLAG...: runs under `launcher`, which may repeat the program's words at each @.
job() {
    local program=("$build/longhaul" run "$folder/$2/sweep.yaml" --out "$folder/runs/$1" "${models[@]}" "${@:3}")
    local command=() word
    for word in "${launcher[@]:-@}"; do
        if [[ $word == @ ]]; then command+=("${program[@]}"); else command+=("$word"); fi
    done
    ours "$(sized 60 900)" "${command[@]}"
}

# gpu_job NAME JOB [FLAG...]: with the step's `attention`, if it has one.
gpu_job() {
    job "$@" --device cuda --dtype "$dtype" ${attention:+--attention "$attention"}
}

# compare TOLERANCE EXPECTED FOUND...
compare() {
    local runs=("${@:2}")
    runs=("${runs[@]/#/$folder/runs/}")
    ours 30 "$build/gpu_compare" "$1" "${runs[@]/%//samples.jsonl}"
}

# against_cpu TOLERANCE [CPU_FLAG...]
against_cpu() {
    local attention=${attention:-flash}
    [[ $dtype != float32 ]] || attention=eager
    gpu_job "$dtype" both --batch 16 &&
        job "cpu-$dtype" both --device cpu --dtype "$dtype" "${@:2}" &&
        compare "$1" "$dtype" "cpu-$dtype"
}

# These three compare with the sweep that against_cpu ran.
one_at_a_time() {
    gpu_job batch-1 both --batch 1 && compare 0 "$dtype" batch-1
}

policies_alone() {
    local policy
    for policy; do
        gpu_job "$policy" both --policy "$policy" || return
    done
    compare 0 "$dtype" "$@"
}

# One protocol at a time, since a prompt's two protocols would share their prefix.
without_shared_prefixes() {
    gpu_job a a --protocol with_question && gpu_job b b --protocol before_question && compare 0 "$dtype" a b
}

# same_bits STEP POLICY...
same_bits() {
    if [[ ! -s $folder/runs/$dtype/samples.jsonl ]]; then
        row "$1 same bits" "the $dtype sweep left nothing to compare with" "same bits" SKIP
        return
    fi
    check "$1 batch 1 and 16" "same bits" one_at_a_time
    check "$1 alone and in a sweep" "same bits" policies_alone "${@:2}"
    check "$1 prefixes shared or not" "same bits" without_shared_prefixes
}

# Sets no device and no dtype.
auto_takes_the_card() {
    job auto a --policy full --limit 1 || return
    said="the device in results.json is not $card"
    grep -qF "$card" "$folder/runs/auto/results.json" && said=$card
}

step_jobs() {
    local folder=$work/jobs models=("${fixture_models[@]}") dtype
    # shellcheck disable=SC2046
    write_jobs $(sized "84 90 330 700" 90)
    for dtype in float32 "${halves[@]}"; do
        check "jobs $dtype against the CPU" "${tolerances[$dtype]}" against_cpu "${tolerances[$dtype]}"
    done
    same_bits jobs full h2o:keep=0.25 snapkv:keep=0.75 flexgen:bits=8
    # `auto` never opens a module that the environment names.
    [[ -n ${LONGHAUL_CUDA_MODULE:-} ]] || check "jobs device auto" "this card" auto_takes_the_card
}

# write_model FOLDER [KEY=VALUE...]: Llama-3-8B's shape with these changes, for `weights: random`.
write_model() {
    local change changes=("${@:2}")
    ((!small)) || changes+=(hidden_size=128 intermediate_size=256 num_hidden_layers=2 num_attention_heads=4
        num_key_value_heads=2 head_dim=32 vocab_size=512)
    mkdir -p "$1"
    cp "$fixtures"/llama-gqa/tokenizer*.json "$1"
    cp "$root/tests/gpu/llama-3-8b.json" "$1/config.json"
    for change in "${changes[@]}"; do
        sed -i "s/\"${change%=*}\": [0-9]*/\"${change%=*}\": ${change#*=}/" "$1/config.json"
    done
}

step_shapes() {
    local folder=$work/shapes models=(--model "$work/shapes/model:weights=random,label=8b") dtype=$half
    write_model "$folder/model" num_hidden_layers=2
    # shellcheck disable=SC2046
    write_jobs $(sized "130 700 2500 6000" 90)
    check "shapes $dtype against the CPU" $shapes_tolerance against_cpu $shapes_tolerance --limit 4 --policy full
    same_bits shapes full h2o:keep=0.25
}

two_ranks_against_one() {
    local launcher=()
    gpu_job tp-1 both || return
    launcher=(LONGHAUL_NCCL_TIMEOUT=30 NCCL_DEBUG=WARN "${mpirun[@]}" --allow-run-as-root --oversubscribe)
    if ((cards > 1)); then
        launcher+=(-np 2 @)
    else
        # NCCL refuses two ranks on one card, unless it takes them for two hosts.
        launcher=(NCCL_SOCKET_IFNAME=lo NCCL_IB_DISABLE=1 NCCL_P2P_DISABLE=1 NCCL_SHM_DISABLE=1 "${launcher[@]}"
            -np 1 env NCCL_HOSTID=first @ : -np 1 env NCCL_HOSTID=second @)
    fi
    gpu_job tp-2 both --tp 2 && compare "${tolerances[$dtype]}" tp-1 tp-2
}

step_nccl() {
    # Three KV heads are dealt unevenly and four evenly, which are different exchanges.
    local folder=$work/nccl models=("${fixture_models[@]:0:2}" "${fixture_models[@]:4:2}") dtype=float16
    local name="nccl tp 2 against 1, one card"
    ((cards == 1)) || name="nccl tp 2 against 1, two cards"
    if ((${#mpirun[@]} == 0)); then
        row "$name" "mpirun was not found" "${tolerances[$dtype]}" SKIP
        return
    fi
    write_jobs 90
    check "$name" "${tolerances[$dtype]}" two_ranks_against_one
}

# The benchmark checks each point against float64, and fails if one is wrong.
every_tile() {
    local size tiles tasks=() shape=batch_size=2,heads=6,kv_heads=2,sequence_length=1111,causal=false,true,window=0,300
    ((!small)) || shape=heads=2,kv_heads=1,sequence_length=150,causal=true
    ours 20 "$build/gpu_tiles" "$1" || return
    while read -r size tiles; do
        tasks+=(--task "attention:label=$size,head_dim=$size,tile=$tiles,dtype=$1,$shape,measurement_iterations=1")
    done <"$work/output"
    ours "$(sized 45 900)" "$build/longhaul" run --out "$folder/runs/tiles-$1" --device cuda --attention hopper \
        "${tasks[@]}" || return
    said=$(grep -ao '"max_error": *[^,}]*' "$folder/runs/tiles-$1/samples.jsonl" | cut -d : -f 2 | sort -g |
        awk '{ worst = $1 } END { printf "%d points; largest error %.2g", NR, worst }')
}

# The sweep's h2o and observed_attention go through the pass that sums each key's attention.
step_hopper() {
    local folder=$work/hopper models=("${fixture_models[@]}") attention=hopper dtype
    needs_hopper "hopper conformance" "hopper tiles" "hopper float8_e4m3" "hopper jobs" || return 0
    for dtype in "${halves[@]}"; do
        check "hopper conformance $dtype" "the reference" \
            ours "$(sized 60 900)" "$build/gpu_conformance" "$dtype" hopper "$(sized 24 1)"
    done
    for dtype in "${halves[@]}" float8_e4m3; do
        check "hopper tiles $dtype" float64 every_tile "$dtype"
    done
    # shellcheck disable=SC2046
    write_jobs $(sized "84 90 330 700" 90)
    dtype=float16
    check "hopper jobs against the CPU" "${tolerances[$dtype]}" against_cpu "${tolerances[$dtype]}"
    same_bits hopper full h2o:keep=0.25
}

# race NAME SECONDS NEEDED_GIB [FLAG...]
race() {
    local flags=("${@:4}") status=0
    ((!small)) || flags+=(--small)
    if ! command -v "$python" >/dev/null; then
        row "$1" "$python was not found" "" SKIP
    elif ((!small && card_mib < $3 * 1024)); then
        row "$1" "needs a card with $3 GiB" "" SKIP
    else
        write_model "$work/8b"
        limited "$(sized "$2" 900)" "$python" -B "$root/tests/gpu/races.py" "$1" --build "$build" \
            --libraries "$libraries" --model "$work/8b" --dtype "$half" --work "$work/$1" "${flags[@]}" || status=$?
        grep -a $'\t' "$work/output" | tee -a "$work/rows" | show_progress
        ((status == 0)) || row "$1${attention:+ with $attention}" "$said" "" FAIL
    fi
    return $status
}

# hopper_race NAME SECONDS NEEDED_GIB: a fault in the Hopper kernel must not cost the portable kernel's figures.
hopper_race() {
    attention=hopper race "$@" --hopper || race "$@"
}

step_attention() {
    local runner=race
    ! needs_hopper "hopper 16K causal" "hopper 32K unmasked" || runner=hopper_race
    $runner attention 90 4
}

# evaluation_race NAME SECONDS NEEDED_GIB: there is time for it with one attention only.
evaluation_race() {
    if ((!portable)) && needs_hopper "$1 with hopper"; then hopper_race "$@"; else race "$@"; fi
}

step_backward() { race backward 60 8; }
step_tiles() { ! needs_hopper tiles || race tiles 60 4 --hopper; }
step_decode() { race decode 120 30; }
step_sweep() { evaluation_race sweep 120 38; }
step_h2o() { evaluation_race h2o 150 44; }
