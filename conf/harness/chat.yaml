_target_: rubricbench.harnesses.chat.Chat
model: ${model}
