# A spout that needs nothing installed.
receive() {
	while read -r line; do
		[ "$line" = end ] && return
		message=$line
	done
	exit
}
send() { printf '%s\nend\n' "$1"; }

receive
send "{\"pid\": $$}"
while receive; do
	case $message in *'"next"'*)
		send '{"command": "emit", "id": "1", "tuple": ["wind"], "need_task_ids": false}'
		sleep 0.1
	esac
	send '{"command": "sync"}'
done
