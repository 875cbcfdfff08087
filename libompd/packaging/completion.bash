_ompd_inspect() {
    local word=${COMP_WORDS[COMP_CWORD]} views="why tree threads tasks locks loops env" command=() options
    [[ ${COMP_WORDS[1]} == run ]] && command=(run)
    case ${COMP_WORDS[COMP_CWORD - 1]} in
    --show) mapfile -t COMPREPLY < <(compgen -P "${word%"${word##*,}"}" -W "$views" -- "${word##*,}") ;;
    --signal) mapfile -t COMPREPLY < <(compgen -W "USR1 USR2 HUP INT QUIT URG XCPU" -- "$word") ;;
    -p | --pid) mapfile -t COMPREPLY < <(cd /proc && compgen -X '*[!0-9]*' -d -- "$word") ;;
    *)
        if [[ $word == -* ]]; then
            options=$("$1" "${command[@]}" --help | grep -o -- '--[a-z][a-z-]*')
            mapfile -t COMPREPLY < <(compgen -W "$options" -- "$word")
        elif ((COMP_CWORD == 1)) && [[ $word ]]; then
            compopt -o filenames 2>/dev/null
            mapfile -t COMPREPLY < <(compgen -f -W "run merge" -- "$word")
        elif [[ ${command[*]} && ${COMP_WORDS[COMP_CWORD - 1]} == -- && $word != */* ]]; then
            mapfile -t COMPREPLY < <(compgen -c -- "$word")
        fi
        ;;
    esac
}
complete -o default -F _ompd_inspect ompd-inspect
