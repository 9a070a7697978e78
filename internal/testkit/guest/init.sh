#!/bin/busybox sh
# Process 1 of a guest: sets the system up, runs /job and sends /out to the host.
/bin/busybox mkdir -p /proc /sys /dev /tmp /out /root /run /sbin /usr/bin /modules
/bin/busybox mount -t devtmpfs dev /dev
exec </dev/console >/dev/console 2>&1
/bin/busybox mount -t proc proc /proc
/bin/busybox --install -s /bin
mount -t sysfs sys /sys
mount -t bpf bpf /sys/fs/bpf
mount -t cgroup2 cgroup /sys/fs/cgroup
# As systemd does. Until some controller is enabled, perf sees every task in the root cgroup.
echo +pids >/sys/fs/cgroup/cgroup.subtree_control
mkdir /dev/pts /dev/shm
mount -t devpts devpts /dev/pts
ln -s /proc/self/fd /dev/fd
ln -s fd/0 /dev/stdin
ln -s fd/1 /dev/stdout
ln -s fd/2 /dev/stderr
chmod 755 /
chmod 1777 /tmp /out /dev/shm
ln -s /bin/modprobe /sbin/modprobe
cp /lib/modules/*/dummy.ko /modules
depmod
hostname guest
ip link set lo up
export PATH=/bin:/sbin:/usr/bin HOME=/root

cd /out
setsid cttyhack sh /job
echo $? >/out/.status

modprobe -q virtio_pci
modprobe virtio_blk
tar -cf /dev/vda -C /out .
sync
dmesg -n 1
poweroff -f
