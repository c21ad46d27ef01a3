"""Optimises a module with its stencils, and makes an object file.

It is run as a script, which starts quickly since it imports only LLVM. On a thread it would hold llvmlite's
one lock, for which loading any kernel waits, and could be in LLVM's code while the process ends or forks.
"""

import pickle
import sys
from typing import Any

import llvmlite.binding as llvm


def target_machine(options: dict[str, Any]) -> Any:
    return llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(**options)


def compile_module(text: str, stencils: dict[str, bytes], options: dict[str, Any]) -> bytes:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    llvm.initialize_native_asmparser()
    machine, module = target_machine(options), llvm.parse_assembly(text)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    for name, bitcode in stencils.items():
        module.link_in(llvm.parse_bitcode(bitcode))
        if (stencil := module.get_function(name)).linkage == llvm.Linkage.external:
            stencil.linkage = llvm.Linkage.internal
            stencil.add_function_attribute("alwaysinline")
    module.verify()
    tuning = llvm.create_pipeline_tuning_options(speed_level=2)
    tuning.loop_vectorization = tuning.slp_vectorization = tuning.loop_interleaving = False
    passes = llvm.create_pass_builder(machine, tuning)
    passes.getModulePassManager().run(module, passes)
    return bytes(machine.emit_object(module))


if __name__ == "__main__":
    pickle.dump(compile_module(*pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
