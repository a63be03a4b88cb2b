# shellcheck shell=bash disable=SC2154 # run sets `root` and `work`
# A bare Debian tree with one ordinary user. Nothing of the host is bound into it, and its mounts exist only in the
# namespace of one command.

as_root=(env)
((EUID == 0)) || as_root=(sudo)
tree=''

# The host's own release where it is Debian, since a package fits the release that built it.
tree_suite() {
    # shellcheck source=/dev/null
    (source /etc/os-release && [[ $ID == debian ]] && echo "${VERSION_CODENAME:-sid}") || echo stable
}

remove_tree() {
    [[ ! $tree ]] || "${as_root[@]}" rm -rf --one-file-system "$tree"
    tree=''
}

# Sets `tree`. The result of debootstrap is kept for the next time.
new_tree() {
    local packed
    packed=$root/build-install/$(tree_suite).tar
    remove_tree
    tree=$work/tree
    "${as_root[@]}" install -d "$tree"
    if [[ -e $packed ]]; then
        "${as_root[@]}" tar --extract --numeric-owner --file "$packed" -C "$tree"
    else
        need_file /usr/sbin/debootstrap debootstrap
        install_missing
        mkdir -p "${packed%/*}"
        "${as_root[@]}" unshare --mount /usr/sbin/debootstrap --variant=minbase "$(tree_suite)" "$tree" >/dev/null
        "${as_root[@]}" tar --create --numeric-owner --exclude='*.deb' -C "$tree" . >"$packed.new"
        mv "$packed.new" "$packed"
    fi
    # What the host needs to reach its network.
    copy_in /etc /etc/{hosts,resolv.conf}
    [[ ! -d /usr/local/share/ca-certificates ]] || copy_in /usr/local/share /usr/local/share/ca-certificates
    in_tree root "useradd --create-home --shell /bin/bash user && chmod 755 /home/user &&
        echo \"127.0.1.1 \$HOSTNAME\" >>/etc/hosts && echo force-unsafe-io >/etc/dpkg/dpkg.cfg.d/unsafe-io"
}

# copy_in FOLDER FILE...
copy_in() {
    "${as_root[@]}" cp --recursive --dereference --remove-destination -t "$tree$1" "${@:2}"
}

# Into the user's home, as `longhaul`.
copy_checkout() {
    git ls-files -z --cached --others --exclude-standard | tar --create --null --ignore-failed-read --files-from - |
        in_tree user 'mkdir longhaul && tar --extract -C longhaul'
}

# in_tree USER SCRIPT: runs it from the user's home, with none of the host's environment but the way to its network.
in_tree() {
    local variables
    mapfile -t variables < <(env | grep -iE '^(https?_proxy|no_proxy|HF_ENDPOINT|HF_HUB_\w+_TIMEOUT)=')
    [[ $1 != root ]] || variables+=(DEBIAN_FRONTEND=noninteractive)
    # shellcheck disable=SC2016 # the inner shell expands them
    "${as_root[@]}" unshare --mount --pid --fork --kill-child bash -ec '
        mount -t proc proc "$0/proc"
        mount -t sysfs -o ro sysfs "$0/sys"
        mount -t tmpfs tmpfs "$0/dev/shm"
        mount -t devpts -o newinstance devpts "$0/dev/pts"
        chroot "$0" "$@"
        exit # so that this shell stays process 1, and collects orphans
    ' "$tree" env -i "${variables[@]}" /sbin/runuser -u "$1" -- bash -lc "cd && $2"
}
