# press-tab.zsh SHELL SET-UP LINE: types the line and a tab on a terminal, and prints what it became.
zmodload zsh/zpty
zpty shell TERM=dumb $1
zpty -w shell "$2; PS1='READY''>'"
zpty -r shell shown '*READY>*'
zpty -w shell "$3"$'\t\C-a''printf "%s " BE""GIN '$'\C-e'' E""ND'
zpty -r shell shown '*END*'
print -r -- "${${shown##*BEGIN }% END*}"
