# What guest.py runs, as root, under the guest's systemd.
set -eu
trap '[ $? = 0 ] || journalctl --no-pager -n 60' EXIT
export XCE_TIMEOUT=120s SYSTEMD_PAGER= SYSTEMD_COLORS=0
cd /root

step() { echo "== $(cut -d' ' -f1 /proc/uptime) $*"; }
eventually() {
    deadline=$(($(date +%s) + 180))
    while [ "$(date +%s)" -lt $deadline ]; do "$@" && return; sleep 1; done
    echo "gave up on: $*"; return 1
}
value() { systemctl show --value -p "$2" "$1"; }
shows() { xce show "$1" --json | grep -q "$2"; }
is_gone() { [ ! -e "/proc/$1" ]; }
was_restarted() { [ "$(value "$1" NRestarts)" = 1 ] && systemctl is-active -q "$1"; }
keeper() { pidof xce-keeper; }
as_nobody() { su nobody -c "cd /tmp; HOME=/ XCE_TIMEOUT=120s /opt/xce/bin/xce $*"; }

step "the manual's commands start every unit"
xce init lab --controller c1=localhost:7301 2>/dev/null
mkdir /etc/systemd/system/xce-worker.service.d
printf '[Service]\nEnvironment="XCE_OPTIONS=--cpus 4 --log-format json"\n' \
    > /etc/systemd/system/xce-worker.service.d/override.conf
sh -e /install.sh
install -D -m 600 lab/client.toml .config/xce/client.toml
install -m 600 -t /etc/xce lab/submit-host.toml
systemctl start xce-submit-host
for unit in xce-controller@c1 xce-api; do
    [ "$(stat -c %u "/proc/$(value $unit MainPID)")" != 0 ]
done
eventually wget -q -O /dev/null http://127.0.0.1:7300/health/primary

step "another user's job runs under cgroups"
echo 'echo $$ > /tmp/pid; until [ -e /tmp/go ]; do sleep 1; done; touch "$TMPDIR/x"' > /tmp/job
job=$(as_nobody submit --mem 64M -- sh /tmp/job)
eventually [ -s /tmp/pid ]
pid=$(cat /tmp/pid) first_keeper=$(keeper)
grep "xce-jobs-.*/$job-1" "/proc/$pid/cgroup"
limit=$(find /sys/fs/cgroup -path "*/$job-1/memory.max" -o -path "*/$job-1/memory.limit_in_bytes")
is_spared() { ! is_gone "$pid" && [ "$(keeper)" = "$first_keeper" ] && grep -q 67108864 "$limit"; }
[ "$(tr '\0' '\n' < "/proc/$first_keeper/environ" | grep -c -e NOTIFY -e WATCHDOG)" = 0 ]

step "it outlives a restart, a stop and a reload"
systemctl restart xce-worker; is_spared
systemctl stop xce-worker; systemctl daemon-reload; is_spared

step "a submit host vouches alone, and its stop leaves a worker's socket"
as_nobody whoami
systemctl start xce-worker; systemctl stop xce-submit-host; is_spared
as_nobody whoami

step "it outlives the kernel's killing of another job"
hog=$(xce submit --mem 32M -- dd if=/dev/zero of=/dev/null bs=200M count=1)
xce wait "$hog" && exit 1
xce show "$hog" --json | grep -i '"reason": ".*mem'; is_spared

step "the watchdog replaces a frozen worker and a frozen controller, and spares the API"
kill -STOP "$(value xce-worker MainPID)" "$(value xce-controller@c1 MainPID)"
eventually was_restarted xce-worker; eventually was_restarted xce-controller@c1; is_spared
[ "$(value xce-api NRestarts)" = 0 ]

step "it succeeds, at its first attempt"
touch /tmp/go; xce wait "$job"; shows "$job" '"attempt": 1'
xce doctor --config /etc/xce/worker.toml --timeout 60s | tee /tmp/findings
grep -q "^ok  *cgroups  *1 worker" /tmp/findings

start_job() {
    rm -f /tmp/pid /tmp/go; job=$(as_nobody submit -- sh /tmp/job)
    eventually [ -s /tmp/pid ]; pid=$(cat /tmp/pid)
}
step "a dead keeper's jobs are killed and lost"
start_job; kill -KILL "$(keeper)"
eventually is_gone "$pid"; eventually shows "$job" '"state": "lost"'

step "so are those of a scope that is stopped"
start_job; systemctl stop 'xce-jobs-*.scope'
eventually is_gone "$pid"; eventually shows "$job" '"state": "lost"'

step "with no jobs, a stop leaves nothing"
xce run -- true
systemctl stop xce-worker xce-api xce-controller@c1
for unit in xce-worker xce-api xce-controller@c1; do [ "$(value $unit Result)" = success ]; done
has_no_scope() { [ -z "$(systemctl list-units --no-legend 'xce-jobs-*')" ]; }
eventually has_no_scope
echo "ALL PASSED"
