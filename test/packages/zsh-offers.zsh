# Types a line and a tab into an interactive zsh, and prints what the terminal then shows.
zmodload zsh/zpty
zpty shell TERM=dumb zsh -f -i
zpty -w shell 'autoload compinit; compinit -D; echo REA""DY'
zpty -r shell shown '*READY*'
zpty -w shell "$1"$'\t\C-u''echo DO""NE'
zpty -r shell shown '*DONE*'
print -r -- "$shown"
