#!/usr/bin/env bash
# Run a command beside a private one-node Slurm, as root: tests/support/with_slurm.sh COMMAND...
# srun and torch listen on every interface, so all of it runs in a network namespace that has only loopback.
# Its own process namespace ends the daemons and any job with the command.
set -euo pipefail

if [ -z "${FINSWEEP_TEST_SLURM:-}" ]; then
  FINSWEEP_TEST_SLURM=$(mktemp -d) && export FINSWEEP_TEST_SLURM
  trap 'rm -rf "$FINSWEEP_TEST_SLURM"' EXIT
  unshare --net --uts --pid --fork --kill-child --mount-proc "$0" "$@"
  exit
fi

home=$FINSWEEP_TEST_SLURM
hostname localhost
ip link set lo up
ip address add 127.0.0.2/8 dev lo
chmod 755 "$home"
mkdir "$home/state" "$home/spool"

mungekey --create --keyfile "$home/munge.key"
munged --force --key-file "$home/munge.key" --socket "$home/munge.sock" --pid-file "$home/munge.pid" \
  --log-file "$home/munge.log" --seed-file "$home/munge.seed"

export SLURM_CONF=$home/slurm.conf
cat >"$SLURM_CONF" <<CONF
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
# A requeued job waits until its old credential has expired.
AuthInfo=socket=$home/munge.sock,cred_expire=10
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
StateSaveLocation=$home/state
SlurmdSpoolDir=$home/spool
SlurmctldPidFile=$home/slurmctld.pid
SlurmdPidFile=$home/slurmd.pid
SlurmctldLogFile=$home/slurmctld.log
SlurmdLogFile=$home/slurmd.log
NodeName=localhost NodeAddr=127.0.0.1 CPUs=4 RealMemory=16000
PartitionName=main Nodes=localhost Default=YES State=UP
CONF
slurmctld
slurmd
for _ in $(seq 60); do
  [ "$(sinfo --noheader --format=%T)" = idle ] && break
  sleep 0.5
done
sinfo
"$@"
