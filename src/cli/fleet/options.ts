import type { Command } from 'commander';
import { addClusterOptions, addNamespaceOptions, outputOption } from '../options.js';

/** The flags of a command that goes through a cluster's pods. */
export function addScopeOptions(command: Command): Command {
  addNamespaceOptions(command)
    .option('--node <name>', 'only pods on this node')
    .option('-l, --selector <labels>', 'only pods with these labels, such as app=web');
  return addClusterOptions(command).addOption(outputOption());
}
