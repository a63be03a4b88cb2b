#!/usr/bin/env bash
# Usage: check_disassembly.sh MODULE
# Reads the machine code of the Hopper kernels. Needs cuobjdump and nvdisasm on the PATH.
set -euo pipefail

cuobjdump --dump-sass --gpu-architecture sm_90a "$1" | awk '
    function require(holds, problem) {
        if (!holds) {
            print kernel ": " problem
            failed = 1
        }
    }
    function finish() {
        if (kernel !~ /hopper_(prefill|totals)I/)
            return
        kinds[kernel ~ /hopper_prefillI/]++
        require(products, "no HGMMA or QGMMA")
        require(copies, "no bulk tensor copy")
        require(handovers == 2, "registers are not handed over")
        require(traps, "no wait is bounded")
        require(!spills, "it uses local memory")
        require(products >= 2 * waits, "its products are serialised")
        # A lane has at least 32 scores of a tile.
        require(!overlaps || exponentials >= 32, "the exponentials do not overlap the product with the values")
        overlapping += overlaps
    }
    /Function :/ {
        finish()
        kernel = $3
        products = copies = handovers = traps = spills = waits = overlaps = in_flight = exponentials = 0
    }
    /[HQ]GMMA\./ { products++ }
    /UTMALDG/ { copies++ }
    /USETMAXREG/ { handovers++ }
    /BPT\.TRAP/ { traps++ }
    / (STL|LDL)[ .]/ { spills++ }
    /WARPGROUP\.DEPBAR/ {
        waits++
        in_flight = /gsb0, 0x1/
        overlaps = overlaps || in_flight
    }
    # The vote comes after the soft cap, which has exponentials of its own.
    in_flight && /VOTE/ { exponentials = 0 }
    in_flight && /MUFU\.EX2/ { exponentials++ }
    END {
        finish()
        kernel = "the module"
        require(kinds[0] && kinds[1] && overlapping, "a Hopper kernel is missing, or none overlaps")
        printf "%d prefill kernels, %d of which overlap, and %d for totals\n", kinds[1], overlapping, kinds[0]
        exit failed
    }'
