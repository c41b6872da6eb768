# Print an optspec for argparse to handle cmd's options that are independent of any subcommand.
function __fish_weir_global_optspecs
    string join \n h/help V/version
end

function __fish_weir_needs_command
    # Figure out if the current invocation already has a command.
    set -l cmd (commandline -opc)
    set -e cmd[1]
    argparse -s (__fish_weir_global_optspecs) -- $cmd 2>/dev/null
    or return
    if set -q argv[1]
        # Also print the command, so this can be used to figure out what it is.
        echo $argv[1]
        return 1
    end
    return 0
end

function __fish_weir_using_subcommand
    set -l cmd (__fish_weir_needs_command)
    test -z "$cmd"
    and return 1
    contains -- $cmd[1] $argv
end

complete -c weir -n "__fish_weir_needs_command" -s h -l help -d 'Print help'
complete -c weir -n "__fish_weir_needs_command" -s V -l version -d 'Print version'
complete -c weir -n "__fish_weir_needs_command" -f -a "run" -d 'Run a flow; SIGTERM stops it cleanly and SIGHUP reloads it'
complete -c weir -n "__fish_weir_needs_command" -f -a "enrol" -d 'Join this device to a fleet, with a token from its server'
complete -c weir -n "__fish_weir_needs_command" -f -a "check" -d 'Validate a flow without touching the network'
complete -c weir -n "__fish_weir_needs_command" -f -a "convert" -d 'Print a flow of any format as weir\'s own YAML'
complete -c weir -n "__fish_weir_needs_command" -f -a "test" -d 'Run a flow\'s unit tests, with its sources and sinks replaced'
complete -c weir -n "__fish_weir_needs_command" -f -a "graph" -d 'Draw a flow, as Mermaid or DOT'
complete -c weir -n "__fish_weir_needs_command" -f -a "init" -d 'Write a commented starter flow'
complete -c weir -n "__fish_weir_needs_command" -f -a "status" -d 'Show the queues, ledger and faults of a running or a stopped agent'
complete -c weir -n "__fish_weir_needs_command" -f -a "top" -d 'Show live rates, queues and faults'
complete -c weir -n "__fish_weir_needs_command" -f -a "tap" -d 'Show samples of the items that enter a connection'
complete -c weir -n "__fish_weir_needs_command" -f -a "queue" -d 'Look into queues, replay or purge them, and carry them elsewhere'
complete -c weir -n "__fish_weir_needs_command" -f -a "trace" -d 'Show what happened to one item, its parents and its children'
complete -c weir -n "__fish_weir_needs_command" -f -a "catalog" -d 'List the types of processors and services, or describe one'
complete -c weir -n "__fish_weir_needs_command" -f -a "eval" -d 'Try an expression'
complete -c weir -n "__fish_weir_using_subcommand run" -l dialect -d 'The agent that the flow was written for: java, cpp or native' -r
complete -c weir -n "__fish_weir_using_subcommand run" -l minifi-home -d 'A MiNiFi installation, which gives the flow, its dialect, its TLS settings and the key to its secrets' -r
complete -c weir -n "__fish_weir_using_subcommand run" -l secrets-key -d 'A file with the key to the flow\'s enc{} values' -r -F
complete -c weir -n "__fish_weir_using_subcommand run" -l data-dir -d 'Where the agent keeps its queues and state' -r -F
complete -c weir -n "__fish_weir_using_subcommand run" -l key-file -d 'The key that the data directory is encrypted with; `openssl rand -hex 32` makes one' -r -F
complete -c weir -n "__fish_weir_using_subcommand run" -l metrics -d 'Serve /metrics for Prometheus, and /health; ADDRESS is a port on loopback or HOST:PORT [default: 9936]' -r
complete -c weir -n "__fish_weir_using_subcommand run" -l log-level -d 'The least important messages to log' -r -f -a "error\t''
warn\t''
info\t''
debug\t''
trace\t''"
complete -c weir -n "__fish_weir_using_subcommand run" -l policy -d 'What flows may read, write and run; by default policy.conf in the data directory' -r -F
complete -c weir -n "__fish_weir_using_subcommand run" -l c2-proxy -d 'Reach the server through this proxy: http://[USER:PASSWORD@]HOST:PORT, or socks5://...' -r
complete -c weir -n "__fish_weir_using_subcommand run" -l c2-url -d 'Send heartbeats to this MiNiFi C2 server, and run the flows that it gives' -r
complete -c weir -n "__fish_weir_using_subcommand run" -l c2-ack-url -d 'Where that server takes acknowledgements' -r
complete -c weir -n "__fish_weir_using_subcommand run" -l c2-dialect -d 'The agent to speak as: java (the default) or cpp' -r
complete -c weir -n "__fish_weir_using_subcommand run" -l c2-class -d 'The agent\'s class' -r
complete -c weir -n "__fish_weir_using_subcommand run" -l c2-id -d 'The agent\'s id; by default that of the data directory' -r
complete -c weir -n "__fish_weir_using_subcommand run" -l c2-period -d 'The time between heartbeats, such as "30 sec"' -r
complete -c weir -n "__fish_weir_using_subcommand run" -l c2-ca -d 'The authority that vouches for the server, in PEM' -r -F
complete -c weir -n "__fish_weir_using_subcommand run" -l c2-cert -d 'The agent\'s certificate, in PEM' -r -F
complete -c weir -n "__fish_weir_using_subcommand run" -l c2-key -d 'Its private key, unless that is in the same file' -r -F
complete -c weir -n "__fish_weir_using_subcommand run" -l until-idle -d 'Exit once the sources have nothing new and the queues are drained'
complete -c weir -n "__fish_weir_using_subcommand run" -s h -l help -d 'Print help'
complete -c weir -n "__fish_weir_using_subcommand enrol" -l data-dir -d 'Where the device\'s key is kept, beside its queues; created if absent' -r -F
complete -c weir -n "__fish_weir_using_subcommand enrol" -l name -d 'What to call the device; by default its host name' -r
complete -c weir -n "__fish_weir_using_subcommand enrol" -l c2-proxy -d 'Reach the server through this proxy: http://[USER:PASSWORD@]HOST:PORT, or socks5://...' -r
complete -c weir -n "__fish_weir_using_subcommand enrol" -l replace -d 'Enrol although the device is enrolled already'
complete -c weir -n "__fish_weir_using_subcommand enrol" -s h -l help -d 'Print help'
complete -c weir -n "__fish_weir_using_subcommand check" -l dialect -d 'The agent that the flow was written for: java, cpp or native' -r
complete -c weir -n "__fish_weir_using_subcommand check" -l minifi-home -d 'A MiNiFi installation, which gives the flow, its dialect, its TLS settings and the key to its secrets' -r
complete -c weir -n "__fish_weir_using_subcommand check" -l secrets-key -d 'A file with the key to the flow\'s enc{} values' -r -F
complete -c weir -n "__fish_weir_using_subcommand check" -l json -d 'Print an array of {severity, kind, component, line, message}'
complete -c weir -n "__fish_weir_using_subcommand check" -s h -l help -d 'Print help'
complete -c weir -n "__fish_weir_using_subcommand convert" -l dialect -d 'The agent that the flow was written for: java, cpp or native' -r
complete -c weir -n "__fish_weir_using_subcommand convert" -l minifi-home -d 'A MiNiFi installation, which gives the flow, its dialect, its TLS settings and the key to its secrets' -r
complete -c weir -n "__fish_weir_using_subcommand convert" -l secrets-key -d 'A file with the key to the flow\'s enc{} values' -r -F
complete -c weir -n "__fish_weir_using_subcommand convert" -s h -l help -d 'Print help'
complete -c weir -n "__fish_weir_using_subcommand test" -l dialect -d 'The agent that the flow was written for: java, cpp or native' -r
complete -c weir -n "__fish_weir_using_subcommand test" -l minifi-home -d 'A MiNiFi installation, which gives the flow, its dialect, its TLS settings and the key to its secrets' -r
complete -c weir -n "__fish_weir_using_subcommand test" -l secrets-key -d 'A file with the key to the flow\'s enc{} values' -r -F
complete -c weir -n "__fish_weir_using_subcommand test" -l json -d 'Print {passed, failed, errors, cases}'
complete -c weir -n "__fish_weir_using_subcommand test" -s h -l help -d 'Print help'
complete -c weir -n "__fish_weir_using_subcommand graph" -l dialect -d 'The agent that the flow was written for: java, cpp or native' -r
complete -c weir -n "__fish_weir_using_subcommand graph" -l minifi-home -d 'A MiNiFi installation, which gives the flow, its dialect, its TLS settings and the key to its secrets' -r
complete -c weir -n "__fish_weir_using_subcommand graph" -l secrets-key -d 'A file with the key to the flow\'s enc{} values' -r -F
complete -c weir -n "__fish_weir_using_subcommand graph" -l format -d 'The language to draw in' -r -f -a "mermaid\t''
dot\t''"
complete -c weir -n "__fish_weir_using_subcommand graph" -s h -l help -d 'Print help'
complete -c weir -n "__fish_weir_using_subcommand init" -s h -l help -d 'Print help'
complete -c weir -n "__fish_weir_using_subcommand status" -l data-dir -d 'Where the agent keeps its queues and state' -r -F
complete -c weir -n "__fish_weir_using_subcommand status" -l key-file -d 'The key that the data directory is encrypted with; `openssl rand -hex 32` makes one' -r -F
complete -c weir -n "__fish_weir_using_subcommand status" -l json -d 'Print JSON'
complete -c weir -n "__fish_weir_using_subcommand status" -s h -l help -d 'Print help'
complete -c weir -n "__fish_weir_using_subcommand top" -l data-dir -d 'The agent\'s data directory' -r -F
complete -c weir -n "__fish_weir_using_subcommand top" -l interval -d 'Seconds between updates' -r
complete -c weir -n "__fish_weir_using_subcommand top" -l once -d 'Measure for one interval, print everything and exit; the default when the output is not a terminal'
complete -c weir -n "__fish_weir_using_subcommand top" -s h -l help -d 'Print help'
complete -c weir -n "__fish_weir_using_subcommand tap" -l data-dir -d 'The agent\'s data directory' -r -F
complete -c weir -n "__fish_weir_using_subcommand tap" -l filter -d 'Show only the items for which this Expression Language gives `true`' -r
complete -c weir -n "__fish_weir_using_subcommand tap" -s n -l count -d 'Exit after this many samples' -r
complete -c weir -n "__fish_weir_using_subcommand tap" -l rate -d 'The most samples in a second' -r
complete -c weir -n "__fish_weir_using_subcommand tap" -l bytes -d 'How many bytes of each item\'s content to show' -r
complete -c weir -n "__fish_weir_using_subcommand tap" -l json -d 'Print one line of JSON for each sample'
complete -c weir -n "__fish_weir_using_subcommand tap" -s h -l help -d 'Print help'
complete -c weir -n "__fish_weir_using_subcommand queue; and not __fish_seen_subcommand_from list peek export import replay purge verify" -s h -l help -d 'Print help'
complete -c weir -n "__fish_weir_using_subcommand queue; and not __fish_seen_subcommand_from list peek export import replay purge verify" -f -a "list" -d 'List the queues, and why the dead letters failed'
complete -c weir -n "__fish_weir_using_subcommand queue; and not __fish_seen_subcommand_from list peek export import replay purge verify" -f -a "peek" -d 'Show items without taking them'
complete -c weir -n "__fish_weir_using_subcommand queue; and not __fish_seen_subcommand_from list peek export import replay purge verify" -f -a "export" -d 'Copy queues to a file, to be carried elsewhere'
complete -c weir -n "__fish_weir_using_subcommand queue; and not __fish_seen_subcommand_from list peek export import replay purge verify" -f -a "import" -d 'Add the items of an export'
complete -c weir -n "__fish_weir_using_subcommand queue; and not __fish_seen_subcommand_from list peek export import replay purge verify" -f -a "replay" -d 'Send dead letters back to where they failed, or any queue\'s items to another'
complete -c weir -n "__fish_weir_using_subcommand queue; and not __fish_seen_subcommand_from list peek export import replay purge verify" -f -a "purge" -d 'Delete the items of a queue'
complete -c weir -n "__fish_weir_using_subcommand queue; and not __fish_seen_subcommand_from list peek export import replay purge verify" -f -a "verify" -d 'Look for damage in a data directory or an export'
complete -c weir -n "__fish_weir_using_subcommand queue; and __fish_seen_subcommand_from list" -l data-dir -d 'Where the agent keeps its queues and state' -r -F
complete -c weir -n "__fish_weir_using_subcommand queue; and __fish_seen_subcommand_from list" -l key-file -d 'The key that the data directory is encrypted with; `openssl rand -hex 32` makes one' -r -F
complete -c weir -n "__fish_weir_using_subcommand queue; and __fish_seen_subcommand_from list" -l json -d 'Print JSON'
complete -c weir -n "__fish_weir_using_subcommand queue; and __fish_seen_subcommand_from list" -s h -l help -d 'Print help'
complete -c weir -n "__fish_weir_using_subcommand queue; and __fish_seen_subcommand_from peek" -l data-dir -d 'Where the agent keeps its queues and state' -r -F
complete -c weir -n "__fish_weir_using_subcommand queue; and __fish_seen_subcommand_from peek" -l key-file -d 'The key that the data directory is encrypted with; `openssl rand -hex 32` makes one' -r -F
complete -c weir -n "__fish_weir_using_subcommand queue; and __fish_seen_subcommand_from peek" -s n -l limit -d 'How many items to show' -r
complete -c weir -n "__fish_weir_using_subcommand queue; and __fish_seen_subcommand_from peek" -l skip -d 'How many of the oldest to pass over' -r
complete -c weir -n "__fish_weir_using_subcommand queue; and __fish_seen_subcommand_from peek" -l bytes -d 'How much of each content to show' -r
complete -c weir -n "__fish_weir_using_subcommand queue; and __fish_seen_subcommand_from peek" -l raw -d 'Print only the first item\'s content, whole and unchanged'
complete -c weir -n "__fish_weir_using_subcommand queue; and __fish_seen_subcommand_from peek" -l json -d 'Print each item as a line of JSON'
complete -c weir -n "__fish_weir_using_subcommand queue; and __fish_seen_subcommand_from peek" -s h -l help -d 'Print help'
complete -c weir -n "__fish_weir_using_subcommand queue; and __fish_seen_subcommand_from export" -l data-dir -d 'Where the agent keeps its queues and state' -r -F
complete -c weir -n "__fish_weir_using_subcommand queue; and __fish_seen_subcommand_from export" -l key-file -d 'The key that the data directory is encrypted with; `openssl rand -hex 32` makes one' -r -F
complete -c weir -n "__fish_weir_using_subcommand queue; and __fish_seen_subcommand_from export" -l export-key-file -d 'The export\'s key, where it is not that of the data directory' -r -F
complete -c weir -n "__fish_weir_using_subcommand queue; and __fish_seen_subcommand_from export" -l remove -d 'Remove the items from their queues, once the export is synced'
complete -c weir -n "__fish_weir_using_subcommand queue; and __fish_seen_subcommand_from export" -l plain -d 'Do not encrypt the export of an encrypted data directory'
complete -c weir -n "__fish_weir_using_subcommand queue; and __fish_seen_subcommand_from export" -l json -d 'Print JSON'
complete -c weir -n "__fish_weir_using_subcommand queue; and __fish_seen_subcommand_from export" -s h -l help -d 'Print help'
complete -c weir -n "__fish_weir_using_subcommand queue; and __fish_seen_subcommand_from import" -l data-dir -d 'Where the agent keeps its queues and state' -r -F
complete -c weir -n "__fish_weir_using_subcommand queue; and __fish_seen_subcommand_from import" -l key-file -d 'The key that the data directory is encrypted with; `openssl rand -hex 32` makes one' -r -F
complete -c weir -n "__fish_weir_using_subcommand queue; and __fish_seen_subcommand_from import" -l to -d 'The queue for all of its items; otherwise each goes to the queue that it came from' -r
complete -c weir -n "__fish_weir_using_subcommand queue; and __fish_seen_subcommand_from import" -l export-key-file -d 'The export\'s key, where it is not that of the data directory' -r -F
complete -c weir -n "__fish_weir_using_subcommand queue; and __fish_seen_subcommand_from import" -l again -d 'Also add the items that this directory has imported before'
complete -c weir -n "__fish_weir_using_subcommand queue; and __fish_seen_subcommand_from import" -l json -d 'Print JSON'
complete -c weir -n "__fish_weir_using_subcommand queue; and __fish_seen_subcommand_from import" -s h -l help -d 'Print help'
complete -c weir -n "__fish_weir_using_subcommand queue; and __fish_seen_subcommand_from replay" -l data-dir -d 'Where the agent keeps its queues and state' -r -F
complete -c weir -n "__fish_weir_using_subcommand queue; and __fish_seen_subcommand_from replay" -l key-file -d 'The key that the data directory is encrypted with; `openssl rand -hex 32` makes one' -r -F
complete -c weir -n "__fish_weir_using_subcommand queue; and __fish_seen_subcommand_from replay" -l to -d 'The queue to send the items to; dead letters otherwise go to the processor at which they failed' -r
complete -c weir -n "__fish_weir_using_subcommand queue; and __fish_seen_subcommand_from replay" -s n -l limit -d 'Send only so many of the oldest' -r
complete -c weir -n "__fish_weir_using_subcommand queue; and __fish_seen_subcommand_from replay" -l json -d 'Print JSON'
complete -c weir -n "__fish_weir_using_subcommand queue; and __fish_seen_subcommand_from replay" -s h -l help -d 'Print help'
complete -c weir -n "__fish_weir_using_subcommand queue; and __fish_seen_subcommand_from purge" -l data-dir -d 'Where the agent keeps its queues and state' -r -F
complete -c weir -n "__fish_weir_using_subcommand queue; and __fish_seen_subcommand_from purge" -l key-file -d 'The key that the data directory is encrypted with; `openssl rand -hex 32` makes one' -r -F
complete -c weir -n "__fish_weir_using_subcommand queue; and __fish_seen_subcommand_from purge" -s y -l yes -d 'Do not ask'
complete -c weir -n "__fish_weir_using_subcommand queue; and __fish_seen_subcommand_from purge" -l json -d 'Print JSON'
complete -c weir -n "__fish_weir_using_subcommand queue; and __fish_seen_subcommand_from purge" -s h -l help -d 'Print help'
complete -c weir -n "__fish_weir_using_subcommand queue; and __fish_seen_subcommand_from verify" -l data-dir -d 'A data directory' -r -F
complete -c weir -n "__fish_weir_using_subcommand queue; and __fish_seen_subcommand_from verify" -l key-file -d 'The key that it is encrypted with' -r -F
complete -c weir -n "__fish_weir_using_subcommand queue; and __fish_seen_subcommand_from verify" -l json -d 'Print JSON'
complete -c weir -n "__fish_weir_using_subcommand queue; and __fish_seen_subcommand_from verify" -s h -l help -d 'Print help'
complete -c weir -n "__fish_weir_using_subcommand trace" -l data-dir -d 'The agent\'s data directory' -r -F
complete -c weir -n "__fish_weir_using_subcommand trace" -l json -d 'Print JSON'
complete -c weir -n "__fish_weir_using_subcommand trace" -s h -l help -d 'Print help'
complete -c weir -n "__fish_weir_using_subcommand catalog" -l json -d 'Print an array of {name, kind, aliases, feature, available, properties, relationships}'
complete -c weir -n "__fish_weir_using_subcommand catalog" -s h -l help -d 'Print help'
complete -c weir -n "__fish_weir_using_subcommand eval" -s a -l attribute -d 'An attribute for the expression; may be repeated' -r
complete -c weir -n "__fish_weir_using_subcommand eval" -l record -d 'A JSON object. With it, EXPRESSION is a RecordPath, and each selected value is printed as JSON' -r
complete -c weir -n "__fish_weir_using_subcommand eval" -l jolt -d 'A Jolt operation, such as shift or chain. With it, EXPRESSION is a Jolt specification' -r
complete -c weir -n "__fish_weir_using_subcommand eval" -l input -d 'The document for --jolt' -r
complete -c weir -n "__fish_weir_using_subcommand eval" -l batch -d 'Read one JSON object a line from standard input, and print {"result": ...} or {"error": "..."} for each'
complete -c weir -n "__fish_weir_using_subcommand eval" -s h -l help -d 'Print help'
