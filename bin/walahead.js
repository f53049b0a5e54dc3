#!/usr/bin/env node
void require("../dist/cli/linked.cjs").main(process.argv.slice(2));
