# shellcheck shell=bash disable=SC2034,SC2154
# Finds what the host has. cluster/gpu-check sets `root`, `build` and `python`.

cuda_homes() {
    local compiler
    compiler=$(command -v nvcc) && dirname "$(dirname "$(realpath "$compiler")")"
    printf '%s\n' "${CUDA_HOME:-/usr/local/cuda}" /usr/local/cuda* /opt/cuda*
}

# The toolkits' folders and pip's that hold cuBLASLt or NCCL, with the driver's in a container.
nvidia_folders() {
    local home folder
    while read -r home; do
        for folder in "$home"/lib64 "$home"/lib "$home"/*/lib; do
            compgen -G "$folder/libcublasLt.so.*" >/dev/null || [[ -e $folder/libnccl.so.2 ]] && echo "$folder"
        done
    done < <(
        cuda_homes
        timeout 20 "$python" -c 'import nvidia; print(*nvidia.__path__, sep="\n")' 2>/dev/null
    )
    [[ ! -d /usr/local/nvidia/lib64 ]] || echo /usr/local/nvidia/lib64
}

# Sets `libraries`, the search path of our programs, and `mpirun`, which is empty if there is none.
find_libraries() {
    [[ ! -e $root/BUNDLE ]] || tar --extract --gzip -C "$work" <"$root/lib.tar.gz" || refuse "cannot unpack the libraries"
    libraries=$({
        [[ ! -e $root/BUNDLE ]] || echo "$work/lib"
        tr : '\n' <<<"${LD_LIBRARY_PATH:-}"
        nvidia_folders
    } | awk 'NF && !seen[$0]++' | paste -sd :)
    echo "Our programs run with LD_LIBRARY_PATH=$libraries" >>"$log"
    mpirun=()
    if [[ -e $root/BUNDLE && -x $root/mpi/mpirun ]]; then
        mpirun=(OPAL_PREFIX="$root/mpi" OPAL_PKGDATADIR="$root/mpi/help" OPAL_SYSCONFDIR="$root/mpi"
            OMPI_MCA_mca_base_component_path="$root/mpi/components"
            PMIX_MCA_mca_base_component_path="$root/mpi/pmix" PMIX_MCA_gds=hash
            OMPI_MCA_plm=isolated OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_pml=ob1 'OMPI_MCA_btl=self,vader'
            OMPI_MCA_btl_vader_single_copy_mechanism=none OMPI_MCA_btl_vader_backing_directory="$work"
            TMPDIR="$work" "$root/mpi/mpirun")
    elif [[ ! -e $root/BUNDLE ]] && command -v mpirun >/dev/null; then
        mpirun=(mpirun)
    fi
}

find_sanitizer() {
    local home
    command -v compute-sanitizer && return
    while read -r home; do
        command -v "$home/bin/compute-sanitizer" && return
    done < <(cuda_homes)
    return 1
}

# Sets `cards`; the first card's `card`, `card_mib` and `is_hopper`; its 16-bit types `halves`, and the best, `half`.
find_cards() {
    local capability
    command -v nvidia-smi >/dev/null && limited 20 nvidia-smi
    ours 20 ldd "$build/longhaul" "${LONGHAUL_CUDA_MODULE:-$build/liblonghaul_cuda.so}"
    ours 60 "$build/gpu_cards" || return
    cards=$(wc -l <"$work/output")
    read -r capability card_mib card <"$work/output"
    is_hopper=$((capability == 90)) halves=(float16)
    ((capability < 80)) || halves+=(bfloat16)
    half=${halves[-1]}
}
