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
complete -c weir -n "__fish_weir_needs_command" -f -a "check" -d 'Validate a flow without touching the network'
complete -c weir -n "__fish_weir_needs_command" -f -a "test" -d 'Run a flow\'s unit tests, with its sources and sinks replaced'
complete -c weir -n "__fish_weir_needs_command" -f -a "graph" -d 'Draw a flow, as Mermaid or DOT'
complete -c weir -n "__fish_weir_needs_command" -f -a "init" -d 'Write a commented starter flow'
complete -c weir -n "__fish_weir_needs_command" -f -a "status" -d 'Show the queues, ledger and faults of a running or a stopped agent'
complete -c weir -n "__fish_weir_needs_command" -f -a "catalog" -d 'List the types of processors and services, or describe one'
complete -c weir -n "__fish_weir_needs_command" -f -a "eval" -d 'Try an expression'
complete -c weir -n "__fish_weir_using_subcommand run" -l dialect -d 'The agent that the flow was written for: java, cpp or native' -r
complete -c weir -n "__fish_weir_using_subcommand run" -l data-dir -d 'Where queues and state are kept; created if absent' -r -F
complete -c weir -n "__fish_weir_using_subcommand run" -l log-level -d 'The least important messages to log' -r -f -a "error\t''
warn\t''
info\t''
debug\t''
trace\t''"
complete -c weir -n "__fish_weir_using_subcommand run" -l until-idle -d 'Exit once the sources have nothing new and the queues are drained'
complete -c weir -n "__fish_weir_using_subcommand run" -s h -l help -d 'Print help'
complete -c weir -n "__fish_weir_using_subcommand check" -l dialect -d 'The agent that the flow was written for: java, cpp or native' -r
complete -c weir -n "__fish_weir_using_subcommand check" -l json -d 'Print an array of {severity, kind, component, line, message}'
complete -c weir -n "__fish_weir_using_subcommand check" -s h -l help -d 'Print help'
complete -c weir -n "__fish_weir_using_subcommand test" -l dialect -d 'The agent that the flow was written for: java, cpp or native' -r
complete -c weir -n "__fish_weir_using_subcommand test" -l json -d 'Print {passed, failed, errors, cases}'
complete -c weir -n "__fish_weir_using_subcommand test" -s h -l help -d 'Print help'
complete -c weir -n "__fish_weir_using_subcommand graph" -l dialect -d 'The agent that the flow was written for: java, cpp or native' -r
complete -c weir -n "__fish_weir_using_subcommand graph" -l format -d 'The language to draw in' -r -f -a "mermaid\t''
dot\t''"
complete -c weir -n "__fish_weir_using_subcommand graph" -s h -l help -d 'Print help'
complete -c weir -n "__fish_weir_using_subcommand init" -s h -l help -d 'Print help'
complete -c weir -n "__fish_weir_using_subcommand status" -l data-dir -d 'The agent\'s data directory' -r -F
complete -c weir -n "__fish_weir_using_subcommand status" -l json -d 'Print JSON'
complete -c weir -n "__fish_weir_using_subcommand status" -s h -l help -d 'Print help'
complete -c weir -n "__fish_weir_using_subcommand catalog" -l json -d 'Print an array of {name, kind, aliases, feature, available, properties, relationships}'
complete -c weir -n "__fish_weir_using_subcommand catalog" -s h -l help -d 'Print help'
complete -c weir -n "__fish_weir_using_subcommand eval" -s a -l attribute -d 'An attribute for the expression; may be repeated' -r
complete -c weir -n "__fish_weir_using_subcommand eval" -l record -d 'A JSON object. With it, EXPRESSION is a RecordPath, and each selected value is printed as JSON' -r
complete -c weir -n "__fish_weir_using_subcommand eval" -l jolt -d 'A Jolt operation, such as shift or chain. With it, EXPRESSION is a Jolt specification' -r
complete -c weir -n "__fish_weir_using_subcommand eval" -l input -d 'The document for --jolt' -r
complete -c weir -n "__fish_weir_using_subcommand eval" -l batch -d 'Read one JSON object a line from standard input, and print {"result": ...} or {"error": "..."} for each'
complete -c weir -n "__fish_weir_using_subcommand eval" -s h -l help -d 'Print help'
