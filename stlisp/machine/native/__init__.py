"""Compiles hot routines to native code, and runs that in place of their instructions.

Native code keeps no state of its own. Wherever it stops, the registers, the heap and the count of steps are
as the loop would have left them, so it can take over or hand back at any instruction, and nothing that a
program does depends on when that happens.

    flow       reads a routine's instructions, and divides them into regions
    stencils   compiles each small operation by itself, from the function that the loop is made from
    emission   writes the regions for LLVM, as calls of stencils with constant operands
    backend    optimises that, in a process of its own
    units      has all this done in the background, and loads the result
    tiering    finds what is hot, and gives each region's first instruction an opcode that leads to it
    snippets   compiles the smallest operations to machine code with holes for their operands
    copying    makes a search's candidate native by copying those
"""
