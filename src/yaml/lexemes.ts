import { CST, Lexer } from 'yaml';

/** The lexer's pieces of `text` from `from` on, each with its offset. The text of plain and block scalars is left out. */
export function* syntaxIn(text: string, from = 0): Generator<[lexeme: string, offset: number]> {
  let [offset, previous] = [from, ''];
  for (const lexeme of new Lexer().lex(text.slice(from))) {
    if (previous !== CST.SCALAR) yield [lexeme, offset];
    // These are the lexer's own marks, and take no room in the text.
    if (lexeme !== CST.SCALAR && lexeme !== CST.DOCUMENT && lexeme !== CST.FLOW_END) offset += lexeme.length;
    previous = lexeme;
  }
}
