//! Compiles plain arithmetic into instructions on registers of doubles, which stay in the L1 cache.
//!
//! A program knows nothing of missing values or warnings. Wherever one would arise it makes a
//! `NaN`, and every instruction passes that on, so its caller can tell which rows to do again.

use std::collections::BTreeMap;

use crate::data::{Column, Id};
use crate::expr::Expr;

pub const LANES: usize = 128;

#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Register(pub [f64; LANES]);

/// What a register's doubles stand for, from narrow to wide.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Logical,
    Integer,
    Double,
}

impl Kind {
    pub fn of(column: &Column) -> Option<Kind> {
        match column {
            Column::Logical(_) => Some(Kind::Logical),
            Column::Integer(_) => Some(Kind::Integer),
            Column::Double(_) => Some(Kind::Double),
            _ => None,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Value {
    pub register: usize,
    pub kind: Kind,
}

#[inline(always)]
fn unless_nan(a: f64, b: f64, value: f64) -> f64 {
    if a.is_nan() | b.is_nan() { f64::NAN } else { value }
}

#[inline(always)]
fn flag(a: f64, b: f64, holds: bool) -> f64 {
    unless_nan(a, b, if holds { 1.0 } else { 0.0 })
}

/// `a %/% b` where it is certain to be exact: for whole numbers that are not too large.
#[inline(always)]
fn quotient(a: f64, b: f64) -> f64 {
    let plain = |x: f64| (x.floor() == x) & (x.abs() < 4e15);
    if plain(a) & plain(b) & (b != 0.0) { (a / b).floor() + 0.0 } else { f64::NAN }
}

macro_rules! instructions {
    ($($op:ident = |$a:pat_param, $b:pat_param, $c:pat_param| $value:expr,)*) => {
        #[derive(Clone, Copy)]
        enum Op {
            $($op,)*
        }

        impl Op {
            #[inline(always)]
            fn run(self, [a, b, c]: [&[f64; LANES]; 3], out: &mut [f64; LANES]) {
                match self {
                    $(Op::$op => for lane in 0..LANES {
                        let ($a, $b, $c) = (a[lane], b[lane], c[lane]);
                        out[lane] = $value;
                    },)*
                }
            }
        }
    };
}

instructions! {
    Add = |a, b, _| a + b,
    Subtract = |a, b, _| a - b,
    Multiply = |a, b, _| a * b,
    Divide = |a, b, _| a / b,
    Quotient = |a, b, _| quotient(a, b),
    Remainder = |a, b, _| a - quotient(a, b) * b,
    Copy = |a, _, _| a,
    Negate = |a, _, _| -a,
    Abs = |a, _, _| a.abs(),
    Sqrt = |a, _, _| a.sqrt(),
    Floor = |a, _, _| a.floor(),
    Ceiling = |a, _, _| a.ceil(),
    Least = |a, b, _| unless_nan(a, b, if b < a { b } else { a }),
    Greatest = |a, b, _| unless_nan(a, b, if b > a { b } else { a }),
    Equal = |a, b, _| flag(a, b, a == b),
    Unequal = |a, b, _| flag(a, b, a != b),
    Less = |a, b, _| flag(a, b, a < b),
    AtMost = |a, b, _| flag(a, b, a <= b),
    Not = |a, _, _| 1.0 - a,
    Choose = |a, b, c| unless_nan(a, a, unless_nan(b, c, if a == 1.0 { b } else { c })),
    // Integers have a smaller range, and no negative zero.
    Narrow = |a, _, _| if a.abs() <= f64::from(i32::MAX) { a + 0.0 } else { f64::NAN },
}

/// Its result has a later register than its arguments.
struct Instruction {
    op: Op,
    args: [usize; 3],
    out: usize,
}

#[derive(Default)]
pub struct Code(Vec<Instruction>);

impl Code {
    #[inline(always)]
    pub fn run(&self, registers: &mut [Register]) {
        for &Instruction { op, args: [a, b, c], out } in &self.0 {
            let (earlier, later) = registers.split_at_mut(out);
            op.run([&earlier[a].0, &earlier[b].0, &earlier[c].0], &mut later[0].0);
        }
    }
}

/// Past this the registers no longer fit a fast cache.
const MOST_REGISTERS: usize = 256;

#[derive(Default)]
pub struct Compiler {
    /// The constant in each register, or 0.
    initial: Vec<f64>,
    columns: BTreeMap<Id, Value>,
    code: Code,
}

impl Compiler {
    fn register(&mut self, initial: f64, kind: Kind) -> Value {
        self.initial.push(initial);
        Value { register: self.initial.len() - 1, kind }
    }

    /// Gives a column a register, which the caller fills.
    pub fn input(&mut self, id: Id, kind: Kind) -> Value {
        let value = self.register(0.0, kind);
        self.columns.insert(id, value);
        value
    }

    pub fn assign(&mut self, id: Id, expr: &Expr) -> Option<()> {
        let value = self.compile(expr)?;
        self.columns.insert(id, value);
        Some(())
    }

    pub fn column(&self, id: Id) -> Option<Value> {
        self.columns.get(&id).copied()
    }

    /// `value` in a register that comes after the first `inputs`.
    pub fn after(&mut self, inputs: usize, value: Value) -> Value {
        if value.register < inputs { self.emit(Op::Copy, &[value], value.kind) } else { value }
    }

    /// The instructions since the last call.
    pub fn take_code(&mut self) -> Code {
        std::mem::take(&mut self.code)
    }

    pub fn registers(&self) -> Vec<Register> {
        self.initial.iter().map(|&value| Register([value; LANES])).collect()
    }

    fn emit(&mut self, op: Op, args: &[Value], kind: Kind) -> Value {
        let value = self.register(0.0, kind);
        let args = [0, 1, 2].map(|at| args[at % args.len()].register);
        self.code.0.push(Instruction { op, args, out: value.register });
        value
    }

    /// As [`Compiler::emit`], where the result is an integer unless an argument is a double.
    fn arithmetic(&mut self, op: Op, args: &[Value]) -> Value {
        let value = self.emit(op, args, Kind::Double);
        if args.iter().any(|arg| arg.kind == Kind::Double) {
            return value;
        }
        self.emit(Op::Narrow, &[value], Kind::Integer)
    }

    /// `None` if `expr` is more than plain arithmetic.
    pub fn compile(&mut self, expr: &Expr) -> Option<Value> {
        let call = match expr {
            _ if self.initial.len() > MOST_REGISTERS => return None,
            Expr::Column(id) => return self.column(*id),
            Expr::Literal(value) => return Some(self.register(number(expr)?, Kind::of(value)?)),
            Expr::Call(call) => call,
        };
        let args: Vec<_> = call.args.iter().map(|arg| self.compile(arg)).collect::<Option<_>>()?;
        let constant = call.args.get(1).and_then(number);
        Some(match (call.name.as_str(), &args[..]) {
            ("+", [_, _]) => self.arithmetic(Op::Add, &args),
            ("-", [_, _]) => self.arithmetic(Op::Subtract, &args),
            ("*", [_, _]) => self.arithmetic(Op::Multiply, &args),
            ("/", &[a, b]) => match constant.filter(|&by| is_power_of_two(by)) {
                Some(by) => {
                    let inverse = self.register(1.0 / by, Kind::Double);
                    self.emit(Op::Multiply, &[a, inverse], Kind::Double)
                }
                None => self.emit(Op::Divide, &[a, b], Kind::Double),
            },
            ("^", &[a, _]) if constant == Some(2.0) => self.emit(Op::Multiply, &[a], Kind::Double),
            ("%/%", [_, _]) => self.arithmetic(Op::Quotient, &args),
            ("%%", [_, _]) => self.arithmetic(Op::Remainder, &args),
            ("negate", [_]) => self.arithmetic(Op::Negate, &args),
            ("abs", [_]) => self.arithmetic(Op::Abs, &args),
            ("pmin", [_, _]) => self.arithmetic(Op::Least, &args),
            ("pmax", [_, _]) => self.arithmetic(Op::Greatest, &args),
            ("sqrt", [_]) => self.emit(Op::Sqrt, &args, Kind::Double),
            ("floor", [_]) => self.emit(Op::Floor, &args, Kind::Double),
            ("ceiling", [_]) => self.emit(Op::Ceiling, &args, Kind::Double),
            ("as.double", &[a]) => Value { kind: Kind::Double, ..a },
            ("==", [_, _]) => self.emit(Op::Equal, &args, Kind::Logical),
            ("!=", [_, _]) => self.emit(Op::Unequal, &args, Kind::Logical),
            ("<", &[a, b]) | (">", &[b, a]) => self.emit(Op::Less, &[a, b], Kind::Logical),
            ("<=", &[a, b]) | (">=", &[b, a]) => self.emit(Op::AtMost, &[a, b], Kind::Logical),
            ("&" | "|" | "!", _) if args.iter().any(|arg| arg.kind != Kind::Logical) => {
                return None;
            }
            ("&", [_, _]) => self.emit(Op::Multiply, &args, Kind::Logical),
            ("|", [_, _]) => self.emit(Op::Greatest, &args, Kind::Logical),
            ("!", [_]) => self.emit(Op::Not, &args, Kind::Logical),
            ("if_else", [_, yes, no]) => self.emit(Op::Choose, &args, yes.kind.max(no.kind)),
            _ => return None,
        })
    }
}

fn number(expr: &Expr) -> Option<f64> {
    let Expr::Literal(value) = expr else { return None };
    Kind::of(value).and(value.doubles().ok()?.first().copied())
}

/// Whether dividing by `x` is the same as multiplying by its inverse.
fn is_power_of_two(x: f64) -> bool {
    x.is_normal() && x.to_bits() << 12 == 0 && (1.0 / x).is_normal()
}
