import { type ComponentChild, h as element, render, type VNode } from "preact";
import { printable } from "../basics/text.js";

export type Markup = VNode;
export type Content = Markup | string | false | null | undefined | readonly Content[];

/** A direction mark in a user's text would otherwise reorder the words around it. */
function spelledOut(content: Content): ComponentChild {
  if (typeof content === "string") return content.replaceAll("\r\n", "\n").replace(/[^\n\t]+/g, printable);
  return Array.isArray(content) ? content.map(spelledOut) : content;
}

/** Preact's `h`, with its text made printable. An attribute that is `false` is left out, where Preact writes "false". */
export function h(tag: string, attributes: Record<string, unknown> = {}, ...children: Content[]): Markup {
  const given = Object.entries(attributes).filter(([, value]) => value !== false);
  return element(tag, Object.fromEntries(given), ...children.map(spelledOut)) as Markup;
}

export const draw = (parent: Element, content: Content) => render(spelledOut(content), parent);

export type Entered = (name: string) => string;

/** A form's `onsubmit`. The browser never sends the form itself, so nothing typed reaches a URL. */
export function submitted(handle: (entered: Entered, form: HTMLFormElement) => unknown) {
  return (event: SubmitEvent) => {
    event.preventDefault();
    const form = event.target as HTMLFormElement;
    const values = new FormData(form, event.submitter);
    return handle((name) => String(values.get(name) ?? ""), form);
  };
}
