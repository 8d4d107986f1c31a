# Completion for flexpsctl, flexps-server and flexps-worker.
#
# Commands, options and the kinds of their values come from the program's own --help. No text from
# a program or a server goes through `compgen -W` or `eval`, which would run what it holds.
# The helpers read the locals of _flexps: cur, prev, words, cword, command, given and connection.

# Offers the lines of stdin that begin as the current word does, quoted for the shell.
_flexps_offer() {
    local word quoted
    while IFS= read -r word; do
        printf -v quoted %q "$word"
        [[ -n $word && $quoted == "$cur"* ]] && COMPREPLY+=("$quoted")
    done
}

_flexps_run() {
    local program=${words[0]}
    # An unreachable server would hold the prompt for longer than anyone waits.
    timeout 1 "${program/#\~\//$HOME/}" "$@" 2>/dev/null </dev/null
}

_flexps_help() {
    _flexps_run ${command:+"$command"} --help
}

# The placeholder of the option $1, or nothing if it takes no value.
_flexps_placeholder() {
    [[ $1 =~ ^--[a-z-]+$ ]] && _flexps_help | sed -nE "s/^  $1=([^ ]+).*/\\1/p"
}

# The members named $2 of what the command $1 lists. Those with control characters are left out.
_flexps_names() {
    _flexps_run "$1" "${connection[@]}" --json |
        sed -nE '/^    "('"$2"')": "(([^\\]|\\["\\])*)",?$/ { s//\2/; s/\\(.)/\1/g; p; }'
}

# The words of "a, b or c" at the end of a line of stdin that matches $1.
_flexps_choices() {
    sed -nE "/$1/ { s/.*$1//; s/,? or |, /\\n/g; p; }"
}

_flexps_value() {
    case $1 in
    DIR) _filedir -d ;;
    NAME\|CERT) [[ " ${words[*]} " != *" revoke "* ]] || _filedir ;;
    JOB) _filedir json ;;
    *FILE* | *PATH*) _filedir ;;
    ID-OR-TABLE) _flexps_offer < <(_flexps_names jobs 'id|name' && _flexps_names tables name) ;;
    USER) _flexps_offer < <(_flexps_names users name) ;;
    ID*)
        [[ $1 == ID ]] || _filedir
        _flexps_offer < <(_flexps_names jobs 'id|name')
        ;;
    NAME) [[ $command == members ]] || _flexps_offer < <(_flexps_names workers name && _flexps_names servers name) ;;
    TABLE) _flexps_offer < <(_flexps_names tables name) ;;
    KIND) _flexps_offer < <(_flexps_help | _flexps_choices 'KIND is ') ;;
    ROLE | STATE | TYPE) _flexps_offer < <(_flexps_help | _flexps_choices "=$1 +") ;;
    VERB) _flexps_offer < <(_flexps_help | sed -n '4 s/; /\n/gp' | cut -d ' ' -f 1) ;;
    COMMAND) _flexps_offer < <(_flexps_help | sed -nE '/^Commands:/,/^$/ s/^  ([^ ]+).*/\1/p') ;;
    esac
}

# Finds the command, how many arguments it has so far, and the options that choose a server.
_flexps_read_line() {
    local i option value
    for ((i = 1; i < cword; i++)); do
        option=${words[i]%%=*} value=${words[i]#*=}
        if [[ $option != -?* ]]; then
            [[ -n $command ]] && given=$((given + 1))
            command=${command:-$option}
        elif [[ ${words[i]} != *=* && -n $(_flexps_placeholder "$option") ]]; then
            value=${words[++i]}
        fi
        case $option in
        --server | --token-file | --tls-dir | --state-dir)
            connection+=("$option" "${value/#\~\//$HOME/}")
            ;;
        --local | --slurm) connection+=(--local) ;;
        esac
    done
}

# The placeholder of the next argument, from the usage line.
_flexps_next_argument() {
    local usage skipped=2
    [[ -n $command ]] && skipped=3
    read -ra usage < <(_flexps_help | sed -n '2 s/[][]//gp')
    printf '%s\n' "${usage[skipped + given]-}"
}

_flexps() {
    local cur prev words cword split command='' given=0 connection=() placeholder
    _init_completion -s -n : || return
    _flexps_read_line
    placeholder=$(_flexps_placeholder "$prev")
    if [[ -z $placeholder && $split == false && $cur != -* ]]; then
        placeholder=$(_flexps_next_argument)
    fi
    if [[ -n $placeholder ]]; then
        _flexps_value "$placeholder"
        __ltrim_colon_completions "$cur"
    elif [[ $split == false ]]; then
        _flexps_offer < <(_flexps_help | sed -nE 's/^  (-., )?(--[a-z-]+).*/\2/p')
    fi
    return 0
}

complete -F _flexps flexpsctl flexps-server flexps-worker
