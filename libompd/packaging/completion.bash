_ompd_inspect() {
    local word=${COMP_WORDS[COMP_CWORD]}
    case ${COMP_WORDS[COMP_CWORD - 1]} in
    --show) mapfile -t COMPREPLY < <(compgen -W "why tree threads tasks locks loops" -- "$word") ;;
    -p | --pid) mapfile -t COMPREPLY < <(cd /proc && compgen -X '*[!0-9]*' -d -- "$word") ;;
    *)
        local options
        options=$("$1" --help | grep -o -- '--[a-z-]*')
        [[ $word == -* ]] && mapfile -t COMPREPLY < <(compgen -W "$options" -- "$word")
        ;;
    esac
}
complete -o default -F _ompd_inspect ompd-inspect
